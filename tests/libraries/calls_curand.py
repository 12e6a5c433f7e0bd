"""Each of cuRAND's generators, through runs of settings and draws that depend on one another."""

import ctypes

import numpy as np

PSEUDO = {"xorwow": 101, "mrg": 121, "philox": 161}
BORROWED = {"mtgp": 141, "mt": 142, "sobol": 201, "scrambled": 202, "sobol64": 203, "both": 204}
SETTINGS = {
    "seed": "curandSetPseudoRandomGeneratorSeed",
    "offset": "curandSetGeneratorOffset",
    "order": "curandSetGeneratorOrdering",
    "dimensions": "curandSetQuasiRandomGeneratorDimensions",
}
# Uniform values are taken as integers, so that every bit of them counts.
SINGLES, DOUBLES = ((real(0.5), real(0.75)) for real in (ctypes.c_float, ctypes.c_double))
DRAWS = {
    "bits": ("", np.uint32, 0, ()),
    "wide": ("LongLong", np.uint64, 0, ()),
    "uniform": ("Uniform", np.uint32, 0, ()),
    "Uniform": ("UniformDouble", np.uint64, 0, ()),
    "normal": ("Normal", np.float32, 0, SINGLES),
    "Normal": ("NormalDouble", np.float64, 1e-6, DOUBLES),
    "log": ("LogNormal", np.float32, 0, SINGLES),
    "Log": ("LogNormalDouble", np.float64, 1e-6, DOUBLES),
}
EACH_DRAW = "bits=5 Uniform=3 normal=4 uniform=3 Normal=6 log=4 Log=2 wide=4 poisson=4.5 bits=3"
# Each large count passes every lane. An odd one leaves Philox within a turn.
PSEUDO_RUNS = [
    f"{EACH_DRAW} normal=3 Normal=3 bits=2",
    "seed=7 bits=300001 Uniform=90001 normal=170000 uniform=9",
    "seed=123456789012345678 offset=98765432109875 Uniform=90000 bits=5 offset=3 normal=8 bits=2",
    "bits=1 seed=5 bits=6 seed=5 bits=4 seed=6 Normal=4 restart=0 bits=9 order=103 bits=9000",
    "seed=9 order=102 offset=70000 bits=9000 order=100 bits=9 order=104 order=201 dimensions=2",
    "poisson=0.01 poisson=30 poisson=1999 poisson=2000 poisson=400000 poisson=0 poisson=5e5 bits=4",
]
BORROWED_RUNS = [f"seed=7 {EACH_DRAW} offset=5 dimensions=3 uniform=9 uniform=8"]


def step(lab, generator, label, word, value):
    if word == "restart":
        lab.call("curandGenerateSeeds", generator, label=label, vary=False)
    elif word in SETTINGS:
        lab.call(SETTINGS[word], generator, int(value), label=label, vary=False)
    elif word == "poisson":
        # A large one comes from a normal value, and so may round the other way.
        values = lab.device(np.zeros(9000, np.uint32), 1e-4 if float(value) >= 2000 else 0)
        mean = ctypes.c_double(float(value))
        lab.call("curandGeneratePoisson", generator, values, 9000, mean, label=label, vary=False)
    else:
        name, dtype, tolerance, moments = DRAWS[word]
        values = lab.device(np.zeros(int(value), dtype), tolerance)
        arguments = generator, values, int(value), *moments
        lab.call(f"curandGenerate{name}", *arguments, label=label, vary=False)


def vary_settings(lab, name, kind):
    generator = lab.create("curandCreateGenerator", kind)
    for order in (100, 102, 104, 201):
        lab.call(SETTINGS["order"], generator, order + 1, label=f"{name} {order}")
    for setting, value in ("seed", 2), ("offset", 2), ("dimensions", 20002):
        lab.call(SETTINGS[setting], generator, value, label=name)
    lab.quiet("curandDestroyGenerator", generator)


def run(lab):
    lab.load("libcurand.so.10")
    for name, kind in (PSEUDO | BORROWED).items():
        if lab.mode == "statuses":
            vary_settings(lab, name, kind)
            continue
        for steps in PSEUDO_RUNS if name in PSEUDO else BORROWED_RUNS:
            generator = lab.create("curandCreateGenerator", kind)
            for each in steps.split():
                step(lab, generator, f"{name} {each}", *each.split("="))
            lab.quiet("curandDestroyGenerator", generator)

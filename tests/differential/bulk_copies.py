"""Bulk and tensor copies, tensor maps and clusters."""

import math
import random

from .forms import expand
from .tiles import WAIT, TensorMap, Tile, noise, numbers

BARRIER = "mbarrier::complete_tx::bytes"
PUBLISH = "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
STORED = "@first cp.async.bulk.commit_group; @first cp.async.bulk.wait_group 0;"
ITEM_SIZES = {"u8": 1, "u16": 2, "f16": 2, "bf16": 2, "u64": 8, "s64": 8, "f64": 8}
PEER = """xor.b32 t5, rank, 1; mapa.shared::cluster.u32 t6, base, t5;
    mapa.shared::cluster.u32 t7, bar, t5;"""


def expect(size):
    return f"@first mbarrier.arrive.expect_tx.shared.b64 _, [bar], {size};"


def operands_of(kind):
    """Finite numbers, with some whose sums are rounded and some that are subnormal."""
    kind = kind.replace("ftz", "").replace("tf32", "f32")
    tiny = {"f16": 2e-7, "bf16": 1e-39, "f32": 1e-39, "f64": 1e-310}.get(kind)
    return (
        numbers(kind, 8192, [0.0, -0.0, 1, -1.5, 0.3, 1000.7, tiny, -3 * tiny])
        if tiny
        else noise(8192)
    )


def plain_copies():
    for space in ("cta", "cluster"):
        copy = f"""@first cp.async.bulk.shared::{space}.global.{BARRIER} [base+32],
            [tensor+4112], 1040, [bar];"""
        yield Tile(f"cp.async.bulk.shared::{space}.global", expect(1040) + copy + WAIT)
    yield Tile("cp.async.bulk before its bytes are expected", copy + expect(1040) + WAIT)
    hinted = f"""createpolicy.fractional.L2::evict_first.b64 w2, 1.0;
        @first cp.async.bulk.prefetch.L2.global [tensor], 256;
        @first cp.async.bulk.shared::cluster.global.{BARRIER}.L2::cache_hint [base],
        [tensor+64], 16, [bar], w2;"""
    yield Tile("cp.async.bulk with hints", expect(16) + hinted + WAIT)
    store = "@first cp.async.bulk.global.shared::cta.bulk_group [tensor+48], [base+1024], 528;"
    yield Tile("cp.async.bulk.global.shared::cta", store + STORED)
    yield Tile(
        "cp.async.bulk.wait_group.read", store + STORED.replace("wait_group", "wait_group.read")
    )
    patterns = """add.{u32,s32,u64,f32,f64} add.noftz.{f16,bf16}
        {min,max}.{u32,s32,u64,s64,f16,bf16} {inc,dec}.u32 {and,or,xor}.{b32,b64}"""
    for form in (form for pattern in patterns.split() for form in expand(pattern)):
        name = f"cp.reduce.async.bulk.global.shared::cta.bulk_group.{form}"
        yield Tile(
            name,
            f"@first {name} [tensor+16], [base+2048], 2048;" + STORED,
            operands_of(form.split(".")[-1]),
        )
    counted = """@first mbarrier.expect_tx.relaxed.cta.shared.b64 [bar], 48;
        @first mbarrier.arrive.shared.b64 _, [bar];
        @first mbarrier.complete_tx.relaxed.cta.shared.b64 [bar], 32; bar.sync 0;
        mbarrier.test_wait.parity.shared.b64 p2, [bar], 0; selp.u32 t0, 1, 0, p2;
        st.global.u32 [mine+4], t0;
        mbarrier.try_wait.parity.shared.b64 p2, [bar], 1; selp.u32 t0, 1, 0, p2;
        st.global.u32 [mine+8], t0;
        bar.sync 0; @first mbarrier.complete_tx.relaxed.cta.shared.b64 [bar], 16;"""
    yield Tile("mbarrier.complete_tx in two parts", counted + WAIT)


def place(corner):
    moves = "".join(f"mov.s32 r{i}, {at};" for i, at in enumerate(corner))
    return moves, f"[map, {{{', '.join(f'r{i}' for i in range(len(corner)))}}}]"


def box_size(shape):
    counts = [
        math.ceil(size / step) for size, step in zip(shape.box, (1, *shape.steps[1:]), strict=False)
    ]
    return math.prod(counts) * ITEM_SIZES.get(shape.kind, 4)


def load(label, shape, corner, offset=0, before="", **options):
    moves, tensor = place(corner)
    name = f"cp.async.bulk.tensor.{len(corner)}d.shared::cluster.global.tile.{BARRIER}"
    body = f"""{before} {moves} {expect(box_size(shape))} @first {name}
        [base+{offset}], {tensor}, [bar]; {WAIT}"""
    return Tile(f"tensor load {label}", body, map=shape, **options)


def store(label, shape, corner, offset=1024, operation="", **options):
    moves, tensor = place(corner)
    verb = "cp.reduce" if operation else "cp"
    name = f"{verb}.async.bulk.tensor.{len(corner)}d.global.shared::cta{operation}.bulk_group"
    body = f"{moves} @first {name} {tensor}, [base+{offset}]; {STORED}"
    return Tile(f"tensor store{operation} {label}", body, map=shape, **options)


def tensor_copies():
    for copy in (load, store):
        yield copy("of rank 1", TensorMap("u32", (1001,), (), (64,)), (960,))
        yield copy("of rank 2", TensorMap("f32", (50, 30), (208,), (16, 8)), (4, 3))
        yield copy("over the far edges", TensorMap("f32", (50, 30), (208,), (16, 8)), (40, 25))
        yield copy("over an odd edge", TensorMap("u8", (37, 30), (64,), (32, 8)), (16, 2))
        yield copy("wholly outside", TensorMap("f32", (50, 30), (208,), (16, 8)), (64, 0))
        yield copy("of rank 3", TensorMap("u16", (24, 7, 9), (64, 512), (16, 4, 3)), (16, 5, 2))
        yield copy(
            "of rank 4", TensorMap("u64", (4, 3, 4, 5), (32, 128, 1024), (2, 2, 3, 2)), (2, 1, 2, 3)
        )
        shape = TensorMap("u8", (32, 3, 3, 3, 3), (32, 128, 512, 2048), (16, 2, 2, 2, 2))
        yield copy("of rank 5", shape, (16, 1, 2, 0, 1))
        yield copy(
            "of every third row", TensorMap("u32", (32, 40), (128,), (8, 10), (1, 3)), (4, 31)
        )
        yield copy(
            "with a step in its rows", TensorMap("u32", (32, 40), (128,), (16, 4), (2, 1)), (4, 1)
        )
        for span in (32, 64, 128):
            shape = TensorMap("f16", (100, 30), (256,), (span // 2, 20), swizzle=span)
            yield copy(f"with a swizzle of {span}", shape, (56, 12))
            yield copy(f"with a swizzle of {span} from its middle", shape, (8, 1), offset=384)
            shape = TensorMap("f16", (100, 30), (256,), (span // 4, 20), swizzle=span)
            yield copy(f"of half a swizzle of {span}", shape, (8, 1))
    yield load("over the near edges", TensorMap("f32", (50, 30), (208,), (16, 8)), (-4, -3))
    yield load("of one row again and again", TensorMap("f32", (50, 30), (0,), (16, 8)), (4, 3))
    for kind in ("f16", "bf16", "f32", "f64", "f32ftz", "tf32", "tf32ftz"):
        shape = TensorMap(kind, (27, 30), (256,), (32, 8), fills_with_nan=True)
        yield load(f"of {kind} filled with NaN", shape, (0, 25))
        yield load(f"of {kind}", TensorMap(kind, (1024,), (), (256,)), (0,), data=operands_of(kind))
    ties = b"".join(
        (word << 12 & 0xFFFFFFFF).to_bytes(4, "little") for word in range(0, 2048 * 511, 511)
    )
    yield load("of tf32 ties", TensorMap("tf32", (256, 8), (1024,), (256, 8)), (0, 0), data=ties)
    yield store("of tf32", TensorMap("tf32", (1024,), (), (256,)), (0,))
    patterns = """add.{u32,s32,u64,f16,bf16,f32,f32ftz,f64,tf32}
        {min,max}.{u32,s32,u64,s64,f16,bf16} {inc,dec}.u32 {and,or,xor}.{u32,u64}"""
    for form in (form for pattern in patterns.split() for form in expand(pattern)):
        operation, kind = form.split(".")
        shape = TensorMap(kind, (24, 30), (256,), (16, 16))
        yield store(
            f"of {kind}", shape, (16, 20), operation=f".{operation}", data=operands_of(kind)
        )
    hints = """prefetch.tensormap [map]; mov.u32 r0, 0;
        cp.async.bulk.prefetch.tensor.1d.L2.global.tile [map, {r0}];"""
    yield load("after hints", TensorMap("u32", (1001,), (), (64,)), (8,), before=hints)


def built_maps():
    """The first warp builds a map in the tile, and publishes it in the tensor's last bytes."""
    kinds = "{u8,u16,u32,s32,u64,s64,f16,f32,f32ftz,f64,bf16,tf32,tf32ftz}"
    for code, kind in enumerate(expand(kinds)):
        width, fills = 64 // ITEM_SIZES.get(kind, 4), code >= 6
        fields = [
            ("global_address", 64, "tensor"),
            ("rank", 32, 1),
            ("box_dim", 32, f"0, {width}"),
            ("box_dim", 32, "1, 6"),
            ("global_dim", 32, "0, 24"),
            ("global_dim", 32, "1, 20"),
            ("global_stride", 64, "0, 208"),
            ("element_stride", 32, "0, 1"),
            ("element_stride", 32, "1, 2"),
            ("elemtype", 32, code),
            ("interleave_layout", 32, 0),
            ("swizzle_mode", 32, 2),
            ("fill_mode", 32, int(fills)),
        ]
        replace = "@first tensormap.replace.tile.{}.shared::cta.b1024.b{} [base+4096], {};"
        before = f"""setp.lt.u32 p2, thread, 32; mad.lo.u32 t0, thread, 4, base;
            add.u64 map, tensor, 8064;
            @p2 st.shared.u32 [t0+4096], 0; bar.sync 0;
            {"".join(replace.format(*field) for field in fields)} bar.sync 0;
            @p2 {PUBLISH} [map], [base+4096], 128;
            bar.sync 0; fence.proxy.tensormap::generic.acquire.gpu [map], 128;"""
        case = load(
            f"of {kind} by a map that the kernel built",
            TensorMap(kind, (), (), (width, 6), (1, 2)),
            (16, 17),
            before=before,
        )
        # The address differs from run to run.
        case.body += """bar.sync 0; mov.u64 w0, 0; @first st.shared.u64 [base+4096], w0;
            @first st.global.u64 [map], w0;"""
        case.map = None
        yield case


def clusters():
    names = [
        f"%{name}.{axis}"
        for name in ("clusterid", "nclusterid", "cluster_ctaid", "cluster_nctaid")
        for axis in "xyz"
    ]
    body = "".join(
        f"mov.u32 t0, {name}; st.global.u32 [mine+{4 * i}], t0;"
        for i, name in enumerate([*names, "%cluster_ctarank", "%cluster_nctarank"])
    )
    body += "mov.pred p2, %is_explicit_cluster; selp.u32 t0, 1, 0, p2; st.global.u32 [mine+56], t0;"
    for cluster in ((1, 1, 1), (2, 1, 1), (1, 3, 1), (2, 3, 1)):
        yield Tile(
            f"special registers in a cluster of {cluster}",
            body,
            each=64,
            cluster=cluster,
            grid=(4, 6, 1),
        )
    pair, four = {"cluster": (2, 1, 1), "grid": (4, 1, 1)}, {"cluster": (2, 2, 1)}
    body = """and.b32 t5, thread, 3; mad.lo.u32 t4, thread, 16, base;
        mapa.shared::cluster.u32 t6, t4, t5;
        ld.shared::cluster.u32 t0, [t6]; getctarank.shared::cluster.u32 t1, t6;
        cvt.u64.u32 w0, t4; cvta.shared.u64 w0, w0; mapa.u64 w1, w0, t5; ld.u32 t2, [w1];
        getctarank.u64 t3, w1;
        st.global.v4.u32 [mine], {t0, t1, t2, t3};
        isspacep.shared p2, w1; isspacep.shared::cluster p3, w1; selp.u32 t0, 1, 0, p2;
        selp.u32 t1, 1, 0, p3;
        getctarank.shared::cluster.u32 t2, base; cvta.to.shared::cluster.u64 w2, w1;
        ld.shared::cluster.u32 t3, [w2];
        st.global.v4.u32 [mine+16], {t0, t1, t2, t3};"""
    yield Tile("mapa and getctarank", body, each=32, **four)
    body = """mad.lo.u32 t4, thread, 8, t6; st.shared::cluster.u32 [t4], rank;
        red.shared::cluster.add.u32 [t6+4], thread;"""
    yield Tile("stores and atomics in a neighbour", PEER + body, **pair)
    body = """mad.lo.u32 t4, thread, 4, base; st.shared.u32 [t4], rank;
        barrier.cluster.arrive.release.aligned;
        mad.lo.u32 t4, thread, 4, t6; barrier.cluster.wait.acquire.aligned;
        ld.shared::cluster.u32 t0, [t4]; st.global.u32 [mine], t0;"""
    yield Tile("barrier.cluster in two steps", PEER + body, **pair)
    yield Tile(
        "mbarrier.arrive in a neighbour",
        PEER + "@first mbarrier.arrive.release.cluster.shared::cluster.b64 _, [t7];" + WAIT,
        **pair,
    )
    between = f"shared::cluster.shared::cta.{BARRIER}"
    for name in [
        f"cp.async.bulk.{between}",
        *expand(f"cp.reduce.async.bulk.{between}.{{add.u32,min.s32,xor.b32,inc.u32,add.u64}}"),
    ]:
        body = f"""@first mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64 _,
            [t7], 512; @first {name} [t6+16], [base+4096], 512, [t7];"""
        yield Tile(name, PEER + body + WAIT, **pair)
    for form, size, data in (
        ("b32", 4, "thread"),
        ("b64", 8, "w2"),
        ("v2.b32", 8, "{thread, rank}"),
        ("v4.b32", 16, "{thread, rank, t5, thread}"),
    ):
        name = f"st.async.weak.shared::cluster.{BARRIER}.{form}"
        body = f"""mul.wide.u32 w2, thread, 0x7654321f; mad.lo.u32 t4, thread, {size}, t6;
            {name} [t4], {data}, [t7];"""
        yield Tile(name, PEER + expect(128 * size) + body + WAIT, **pair)
    for name in expand(
        f"red.async.relaxed.cluster.shared::cluster.{BARRIER}.{{add.u32,min.u32,max.s32,or.b32}}"
    ):
        yield Tile(name, f"{PEER} {expect(512)} {name} [t6+8], thread, [t7]; {WAIT}", **pair)
    start = "setp.eq.and.u32 p2, rank, 1, first; mov.u16 h0, 13; setp.eq.u32 p3, rank, 1;"
    sources = {"": "[tensor+512], 512", ".tensor.2d": "[map, {r0, rank}]"}
    for form, source in sources.items():
        name = f"cp.async.bulk{form}.shared::cluster.global.{BARRIER}.multicast::cluster"
        body = f"""{start} mov.u32 r0, 8; @p2 {name} [base+128], {source}, [bar], h0;
            @p3 bra others; {expect(512)} {WAIT} others:"""
        shape = TensorMap("f32", (50, 30), (208,), (16, 8))
        label = "tensor load" if form else "cp.async.bulk"
        yield Tile(f"{label} to several blocks", body, map=shape, **four)


def layouts():
    """Whether a variable is aligned well enough to be a tile depends on those before it."""
    for seed in range(12):
        draw = random.Random(seed)
        count = draw.randint(2, 6)
        body = "cp.async.bulk.commit_group; .shared .align 4 .b8 unused[20];"
        for i in range(count):
            alignment = draw.choice([1, 2, 4, 4, 8, 16, 128])
            body += f".shared .align {alignment} .b8 v{i}[{alignment * draw.randint(1, 40)}];"
        names = ["dynamic", *(f"v{i}" for i in range(count))]
        for i, name in enumerate(draw.sample(names, len(names))):
            body += f"mov.u32 t0, {name}; and.b32 t0, t0, 1023; st.global.u32 [mine+{4 * i}], t0;"
        case = Tile(f"places of shared variables {seed}", body, each=32)
        case.declarations = ".extern .shared .align 16 .b8 dynamic[];"
        yield case


def cases():
    for family in (plain_copies, tensor_copies, built_maps, clusters, layouts):
        yield from family()

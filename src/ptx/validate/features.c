/* What needs a newer .target or .version than the module has. */
#include "base/heap.h"
#include "ptx/validate/validate.h"

#include <limits.h>

bool validate_feature(const struct validation *validation, const char *name, unsigned target,
                      unsigned version) {
    const struct ptx_module *module = validation->module;
    if (module->target < target)
        return validate_fail(validation,
                             "%.100s needs .target sm_%u or later, and the module has sm_%u", name,
                             target, module->target);
    if (module->version < version)
        return validate_fail(
            validation, "%.100s needs .version %u.%u or later, and the module has %u.%u", name,
            version / 10, version % 10, module->version / 10, module->version % 10);
    return true;
}

/* ptxas looks at this only once there is code. */
bool validate_target(struct validation *validation) {
    static const unsigned first_versions[][2] = {
        {35, 31}, {50, 40},  {52, 41},  {53, 42},  {60, 50},  {61, 50}, {62, 50},
        {70, 60}, {72, 61},  {75, 63},  {80, 70},  {86, 71},  {87, 74}, {89, 78},
        {90, 78}, {100, 86}, {103, 88}, {110, 90}, {120, 87}, {121, 88}};
    const struct ptx_module *module = validation->module;
    unsigned version = module->target_suffix == 'f' ? 88 : module->target_suffix ? 80 : 0;
    for (size_t i = 0; i < COUNT_OF(first_versions); i++)
        if (first_versions[i][0] == module->target && first_versions[i][1] > version)
            version = first_versions[i][1];
    for (uint32_t i = 0; i < module->function_count; i++)
        if (module->functions[i]->is_defined) {
            validation->line = module->functions[i]->text_line;
            return validate_feature(validation, "code for this .target", 0, version);
        }
    return true;
}

/* What later cards do not inherit needs a target for one architecture or one family. */
static bool validate_own_features(const struct validation *validation,
                                  const struct ptx_mnemonic *mnemonic) {
    static const struct {
        enum ptx_opcode opcode;
        const char *word;
        unsigned first, last;
        const char *targets;
    } features[] = {
        {PTX_OP_WGMMA, NULL, 90, 90, "sm_90a"},
        {PTX_OP_SETMAXNREG, NULL, 90, UINT_MAX, "such as sm_90a"},
        {PTX_OP_TCGEN05, NULL, 100, 119, "such as sm_100a"},
        {PTX_OP_REDUX, "f32", 100, 109, "such as sm_100a"},
        {PTX_OP_CVT, "e2m1x2", 100, UINT_MAX, "such as sm_120a"},
        {PTX_OP_CVT, "e2m3x2", 100, UINT_MAX, "such as sm_120a"},
        {PTX_OP_CVT, "e3m2x2", 100, UINT_MAX, "such as sm_120a"},
        {PTX_OP_CVT, "ue8m0x2", 100, UINT_MAX, "such as sm_120a"},
    };
    const struct ptx_module *module = validation->module;
    for (size_t i = 0; i < COUNT_OF(features); i++)
        if (features[i].opcode == mnemonic->opcode &&
            (!features[i].word || ptx_has(mnemonic, features[i].word)) &&
            (!module->target_suffix || module->target < features[i].first ||
             module->target > features[i].last))
            return validate_fail(validation,
                                 "%.100s needs a .target for one architecture, %s, and the module "
                                 "has sm_%u%.1s",
                                 mnemonic->spelling, features[i].targets, module->target,
                                 &module->target_suffix);
    return true;
}

bool validate_features_of(const struct validation *validation,
                          const struct ptx_mnemonic *mnemonic) {
    static const struct {
        enum ptx_opcode opcode;
        const char *word;
        unsigned target, version;
    } features[] = {
#define FEATURE(opcode, ...) {PTX_OP_##opcode, __VA_ARGS__},
#include "ptx/validate/features.def"

#undef FEATURE
    };
    const struct ptx_module *module = validation->module;
    enum ptx_opcode opcode = mnemonic->opcode;
    for (size_t i = 0; i < COUNT_OF(features); i++)
        if ((module->target < features[i].target || module->version < features[i].version) &&
            (!features[i].opcode || features[i].opcode == opcode) &&
            (!features[i].word || ptx_has(mnemonic, features[i].word)))
            return validate_feature(validation, mnemonic->spelling, features[i].target,
                                    features[i].version);
    if (!validate_own_features(validation, mnemonic))
        return false;
    if ((opcode == PTX_OP_SHFL || opcode == PTX_OP_VOTE) && !ptx_has(mnemonic, "sync") &&
        module->target >= 70 && module->version >= 64)
        return validate_fail(validation, "%.100s needs .sync from .target sm_70 on",
                             mnemonic->spelling);
    if ((opcode == PTX_OP_LD || opcode == PTX_OP_ST) &&
        ptx_type_size(mnemonic->types[0]) * mnemonic->vector_size > 16)
        return validate_feature(validation, mnemonic->spelling, 100, 88);
    return true;
}

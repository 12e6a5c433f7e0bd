#include "checks/calls/wild_pointers.h"

#include "base/finding.h"
#include "base/text.h"
#include "checks/wording/wording.h"
#include "host/peek.h"
#include "host/site.h"

#include <inttypes.h>
#include <string.h>

static bool is_followed(const char *type) {
    return type[strlen(type) - 1] == '*' && !string_ends_with(type, "void*") &&
           !string_ends_with(type, "void *");
}

static bool is_length(const struct api_parameter *parameter) {
    return (string_starts_with(parameter->name, "num") || strcasestr(parameter->name, "count")) &&
           !string_ends_with(parameter->type, "*");
}

/* An empty list may have any address. A list comes before its length; options may follow theirs. */
static bool may_be_empty_list(const struct api_parameter *parameters, const uint64_t *words,
                              size_t count, size_t index) {
    if (index == 0 || strstr(parameters[index].type, "char"))
        return false;
    for (size_t i = index; i < count; i++)
        if (is_length(&parameters[i]))
            return !words[i];
    for (size_t i = index; i-- && strcasestr(parameters[index].name, "option");)
        if (is_length(&parameters[i]))
            return !words[i];
    return false;
}

static struct finding *describe(const char *call, const char *parameter, uint64_t address) {
    PINNED;
    const struct site *site = site_here();
    const struct allocation *allocation = allocation_at(address);
    struct finding *finding =
        finding_create(allocation ? FINDING_HOST_ACCESS : FINDING_API_ERROR, FINDING_ERROR);
    finding_place(finding, "call", site);
    finding_key(finding, "%s %s", call, parameter);
    finding_title(finding, "%s is given a `%s` that points to %s", call, parameter,
                  allocation ? "device memory" : "no host memory");
    if (allocation)
        finding_note(finding, "it lies in %s", wording_allocation(finding, allocation));
    else
        finding_note(finding, "its value is %#" PRIx64, address);
    finding_note(finding, "the call needs a host address there, and would have crashed");
    finding_fix(finding, allocation ? "pass the address of a host variable, and copy between that "
                                      "and the device"
                                    : "pass the address of a host variable: look for a missing &, "
                                      "or for a pointer that was never set");
    return finding;
}

struct finding *wild_pointers_find(const char *call, const struct api_parameter *parameters,
                                   const uint64_t *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (words[i] && is_followed(parameters[i].type) &&
            !peek_readable((const void *)words[i], 1) &&
            !may_be_empty_list(parameters, words, count, i))
            return describe(call, parameters[i].name, words[i]);
    return NULL;
}

#include "cli/deposited.h"

#include "channel/process.h"
#include "report/fields.h"

#include <string.h>

static bool have_same(const json_t *a, const json_t *b, const char *field) {
    return field_count(a, field) == field_count(b, field);
}

void deposited_note(deposit_list *deposits, json_t *message, pid_t sender) {
    for (size_t i = 0; i < deposits->count; i++) {
        json_t **kept = &deposits->items[i].message;
        if (!have_same(*kept, message, "pid") || !have_same(*kept, message, "holder"))
            continue;
        if (field_count(message, "time") >= field_count(*kept, "time")) {
            json_decref(*kept);
            *kept = json_incref(message);
        }
        return;
    }
    VECTOR_PUSH(deposits, (struct deposit){json_incref(message), sender});
}

struct deposit deposited_take(deposit_list *deposits, bool has_run_ended) {
    for (size_t i = 0; i < deposits->count; i++) {
        struct deposit deposit = deposits->items[i];
        struct process_status status;
        if (!field_string(deposit.message, "title") ||
            (!has_run_ended && (!deposit.sender || process_read(deposit.sender, &status))))
            continue;
        memmove(deposits->items + i, deposits->items + i + 1,
                (--deposits->count - i) * sizeof deposit);
        return deposit;
    }
    return (struct deposit){0};
}

void deposited_free(deposit_list *deposits) {
    for (size_t i = 0; i < deposits->count; i++)
        json_decref(deposits->items[i].message);
    VECTOR_FREE(deposits);
}

#include "host/frames.h"

#include "host/lock.h"
#include "host/peek.h"

#include <unwind.h>

struct frame_search {
    uintptr_t address;
    struct activation found;
};

/* The unwinder gives each frame with the top of the one that it called. */
static _Unwind_Reason_Code look_at(struct _Unwind_Context *context, void *data) {
    struct frame_search *search = data;
    if (_Unwind_GetCFA(context) <= search->address)
        return _URC_NO_REASON;
    search->found = (struct activation){_Unwind_GetCFA(context), _Unwind_GetIP(context)};
    return _URC_NORMAL_STOP;
}

static bool find(uintptr_t address, struct activation *found) {
    lock_assert_none();
    struct frame_search search = {.address = address};
    _Unwind_Backtrace(look_at, &search);
    *found = search.found;
    return found->top;
}

bool activation_holding(uintptr_t address, struct activation *found) {
    return address > (uintptr_t)__builtin_frame_address(0) && address < peek_stack_top() &&
           find(address, found);
}

bool activation_has_returned(struct activation activation) {
    struct activation now;
    return peek_stack_top() && find(activation.top - 1, &now) &&
           (now.top != activation.top || now.return_address != activation.return_address);
}

/* Calls on events: they keep the ledger, and tell checks/order/order.h what waits for what. */
#include "checks/order/order.h"
#include "driver/intercept.h"
#include "ledger/ledger.h"

CUresult on_cuEventCreate(struct call *call, CUevent *event, unsigned flags) {
    if (FORWARD(call, cuEventCreate, event, flags) == CUDA_SUCCESS) {
        const struct site *site = call_site(call);
        ledger_lock();
        event_add(*event, context_current(), flags, site)->untracked =
            flags & CU_EVENT_INTERPROCESS;
        ledger_unlock();
    }
    return call->result;
}

CUresult on_cuIpcOpenEventHandle(struct call *call, CUevent *event, CUipcEventHandle exported) {
    if (FORWARD(call, cuIpcOpenEventHandle, event, exported) == CUDA_SUCCESS) {
        const struct site *site = call_site(call);
        ledger_lock();
        event_add(*event, context_current(), CU_EVENT_DISABLE_TIMING, site)->untracked = true;
        ledger_unlock();
    }
    return call->result;
}

static uint64_t event_serial(CUevent handle) {
    ledger_lock();
    const struct event *event = event_find(handle);
    uint64_t serial = event ? event->serial : 0;
    ledger_unlock();
    return serial;
}

CUresult on_cuEventDestroy_v2(struct call *call, CUevent handle) {
    uint64_t serial = event_serial(handle);
    if (FORWARD(call, cuEventDestroy_v2, handle) == CUDA_SUCCESS) {
        const struct site *site = call_site(call);
        ledger_lock();
        if (serial && event_serial(handle) == serial)
            event_retire(event_find(handle), site);
        ledger_unlock();
    }
    return call->result;
}

CUresult on_cuEventDestroy(struct call *call, CUevent handle) {
    return on_cuEventDestroy_v2(call, handle);
}

/* With no stream, it is recorded in a way that we cannot follow. */
static CUresult event_recorded(struct call *call, CUevent handle, CUstream stream) {
    if (call->result != CUDA_SUCCESS)
        return call->result;
    ledger_lock();
    struct event *event = event_find(handle);
    if (event) {
        event->recorded = true;
        event->untracked |= !stream;
    }
    if (stream)
        order_record_event(handle, stream);
    ledger_unlock();
    return call->result;
}

CUresult on_cuEventRecord(struct call *call, CUevent event, CUstream stream) {
    FORWARD(call, cuEventRecord, event, stream);
    return event_recorded(call, event, call_stream(call, stream));
}

CUresult on_cuEventRecordWithFlags(struct call *call, CUevent event, CUstream stream,
                                   unsigned flags) {
    FORWARD(call, cuEventRecordWithFlags, event, stream, flags);
    return event_recorded(call, event,
                          flags & CU_EVENT_RECORD_EXTERNAL ? NULL : call_stream(call, stream));
}

CUresult on_cuCtxRecordEvent(struct call *call, CUcontext context, CUevent event) {
    FORWARD(call, cuCtxRecordEvent, context, event);
    return event_recorded(call, event, NULL);
}

CUresult on_cuStreamWaitEvent(struct call *call, CUstream stream, CUevent event, unsigned flags) {
    if (FORWARD(call, cuStreamWaitEvent, stream, event, flags) == CUDA_SUCCESS)
        order_wait_for_event(call_stream(call, stream), event);
    return call->result;
}

static CUresult event_done(struct call *call, CUevent event) {
    if (call->result == CUDA_SUCCESS)
        order_event_done(event);
    return call->result;
}

/* All of the context's later work waits, which for order is as good as the host waiting. */
CUresult on_cuCtxWaitEvent(struct call *call, CUcontext context, CUevent event) {
    FORWARD(call, cuCtxWaitEvent, context, event);
    return event_done(call, event);
}

CUresult on_cuEventSynchronize(struct call *call, CUevent event) {
    FORWARD(call, cuEventSynchronize, event);
    return event_done(call, event);
}

CUresult on_cuEventQuery(struct call *call, CUevent event) {
    FORWARD(call, cuEventQuery, event);
    return event_done(call, event);
}

CUresult on_cuEventElapsedTime_v2(struct call *call, float *time, CUevent start, CUevent end) {
    FORWARD(call, cuEventElapsedTime_v2, time, start, end);
    event_done(call, start);
    return event_done(call, end);
}

CUresult on_cuEventElapsedTime(struct call *call, float *time, CUevent start, CUevent end) {
    return on_cuEventElapsedTime_v2(call, time, start, end);
}

/* Exports of the real driver that cuda.h does not declare. Their own headers need OpenGL, EGL or
 * VDPAU, or come in another package. cuwhy only forwards them, so any word stands for a handle, a
 * pointer or an integer. */
#pragma once

#include "api/later_calls.h"

typedef struct {
    api_word words[8];
} api_egl_frame;

CUresult cuProfilerInitialize(const char *configuration, const char *output, int mode);
CUresult cuProfilerStart(void);
CUresult cuProfilerStop(void);

/* No header declares these. */
CUresult cuEGLApiInit(api_word a, api_word b, api_word c, api_word d, api_word e, api_word f);
CUresult cuMemGetAttribute(api_word a, api_word b, api_word c, api_word d, api_word e, api_word f);
CUresult cuMemGetAttribute_v2(api_word a, api_word b, api_word c, api_word d, api_word e);

CUresult cuGLInit(void);
CUresult cuGLCtxCreate(api_word context, api_word flags, api_word device);
CUresult cuGLCtxCreate_v2(api_word context, api_word flags, api_word device);
CUresult cuGLGetDevices(api_word count, api_word devices, api_word room, api_word list);
CUresult cuGLGetDevices_v2(api_word count, api_word devices, api_word room, api_word list);
CUresult cuGLRegisterBufferObject(api_word buffer);
CUresult cuGLUnregisterBufferObject(api_word buffer);
CUresult cuGLSetBufferObjectMapFlags(api_word buffer, api_word flags);
CUresult cuGLMapBufferObject(api_word address, api_word size, api_word buffer);
CUresult cuGLMapBufferObject_v2(api_word address, api_word size, api_word buffer);
CUresult cuGLMapBufferObject_v2_ptds(api_word address, api_word size, api_word buffer);
CUresult cuGLMapBufferObjectAsync(api_word to, api_word size, api_word buffer, CUstream on);
CUresult cuGLMapBufferObjectAsync_v2(api_word to, api_word size, api_word buffer, CUstream on);
CUresult cuGLMapBufferObjectAsync_v2_ptsz(api_word to, api_word size, api_word buffer, CUstream on);
CUresult cuGLUnmapBufferObject(api_word buffer);
CUresult cuGLUnmapBufferObjectAsync(api_word buffer, CUstream on);
CUresult cuGraphicsGLRegisterBuffer(api_word resource, api_word buffer, api_word flags);
CUresult cuGraphicsGLRegisterImage(api_word to, api_word image, api_word target, api_word flags);

CUresult cuEGLStreamConsumerConnect(api_word connection, api_word stream);
CUresult cuEGLStreamConsumerConnectWithFlags(api_word connection, api_word stream, api_word flags);
CUresult cuEGLStreamConsumerDisconnect(api_word connection);
CUresult cuEGLStreamConsumerAcquireFrame(api_word from, api_word to, api_word on, api_word timeout);
CUresult cuEGLStreamConsumerReleaseFrame(api_word connection, api_word resource, api_word on);
CUresult cuEGLStreamProducerConnect(api_word to, api_word stream, api_word width, api_word height);
CUresult cuEGLStreamProducerDisconnect(api_word connection);
CUresult cuEGLStreamProducerPresentFrame(api_word connection, api_egl_frame frame, api_word on);
CUresult cuEGLStreamProducerReturnFrame(api_word connection, api_word frame, api_word on);
CUresult cuEventCreateFromEGLSync(api_word event, api_word sync, api_word flags);
CUresult cuGraphicsEGLRegisterImage(api_word resource, api_word image, api_word flags);
CUresult cuGraphicsResourceGetMappedEglFrame(api_word to, api_word from, api_word at, api_word mip);

CUresult cuVDPAUGetDevice(api_word to, api_word device, api_word lookup);
CUresult cuVDPAUCtxCreate(api_word to, api_word flags, api_word on, api_word device, api_word find);
CUresult cuVDPAUCtxCreate_v2(api_word to, api_word flags, api_word on, api_word vdp, api_word find);
CUresult cuGraphicsVDPAURegisterVideoSurface(api_word resource, api_word surface, api_word flags);
CUresult cuGraphicsVDPAURegisterOutputSurface(api_word resource, api_word surface, api_word flags);

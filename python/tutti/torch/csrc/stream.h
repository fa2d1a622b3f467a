/* Where a call on a device's tensors runs. This needs c10's general interfaces alone, and no header of CUDA. */
#pragma once

#include "operands.h"

#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

namespace tutti_torch
{

class CallStream
{
  public:
    /* A call that is to overlap the caller's work gets a stream of its own. */
    CallStream(at::Device device, bool overlaps)
        : runtime_(device.type()), stream_(overlaps ? runtime_.getStreamFromGlobalPool(device, true) : current(device)),
          ended_(device.type())
    {
    }

    /* Follows what the caller has queued so far, and keeps the allocator from reusing the tensors too soon. */
    void begin(const Operands &operands) const
    {
        c10::Stream caller = current(stream_.device());
        if (caller == stream_)
            return;
        c10::Event ready(stream_.device_type());
        ready.record(caller);
        ready.block(stream_);
        for (const at::Tensor &tensor : operands.held())
            runtime_.recordDataPtrOnStream(tensor.storage().data_ptr(), stream_);
    }

    /* Once the library has queued the whole call. */
    void end(const Operands &operands)
    {
        c10::StreamGuard guard(stream_);
        operands.write_back();
        ended_.record(stream_);
    }

    void precede_caller() const
    {
        ended_.block(current(stream_.device()));
    }

    bool has_drained() const
    {
        return ended_.query();
    }

    c10::Stream stream() const
    {
        return stream_;
    }

  private:
    c10::Stream current(at::Device device) const
    {
        return runtime_.getStream(device);
    }

    c10::impl::VirtualGuardImpl runtime_;
    c10::Stream stream_;
    c10::Event ended_;
};

} // namespace tutti_torch

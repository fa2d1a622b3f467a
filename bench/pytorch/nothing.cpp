/* A backend that does nothing, as cheaply as PyTorch allows: what remains is PyTorch's own time. */
#include <pybind11/pybind11.h>
#include <torch/csrc/distributed/c10d/Backend.hpp>

PYBIND11_DECLARE_HOLDER_TYPE(T, c10::intrusive_ptr<T>, true)

namespace
{

using Handle = c10::intrusive_ptr<c10d::Work>;
using Tensors = std::vector<at::Tensor>;
using Splits = std::vector<int64_t>;

class Finished : public c10d::Work
{
  public:
    explicit Finished(at::TensorList outputs) : outputs_(outputs.vec())
    {
        finish();
    }

    c10::intrusive_ptr<c10::ivalue::Future> getFuture() override
    {
        auto future = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors());
        future->markCompleted(outputs_);
        return future;
    }

  private:
    Tensors outputs_;
};

template <typename Options> Handle done(at::TensorList outputs, const Options &options)
{
    return options.asyncOp ? c10::make_intrusive<Finished>(outputs) : nullptr;
}

class Nothing : public c10d::Backend
{
  public:
    using Backend::Backend;

    const std::string getBackendName() const override
    {
        return "nothing";
    }

    Handle barrier(const c10d::BarrierOptions &options) override
    {
        return done({}, options);
    }

    Handle broadcast(Tensors &tensors, const c10d::BroadcastOptions &options) override
    {
        return done(tensors, options);
    }

    Handle allreduce(Tensors &tensors, const c10d::AllreduceOptions &options) override
    {
        return done(tensors, options);
    }

    Handle allgather(std::vector<Tensors> &outputs, Tensors &, const c10d::AllgatherOptions &options) override
    {
        return done(outputs[0], options);
    }

    Handle all_gather_single(at::Tensor &output, at::Tensor &, const c10d::AllgatherOptions &options) override
    {
        return done(output, options);
    }

    Handle reduce_scatter_single(at::Tensor &output, at::Tensor &, const c10d::ReduceScatterOptions &options) override
    {
        return done(output, options);
    }

    Handle all_to_all_single(at::Tensor &output, at::Tensor &, Splits &, Splits &,
                             const c10d::AllToAllOptions &options) override
    {
        return done(output, options);
    }
};

} // namespace

PYBIND11_MODULE(nothing, module)
{
    pybind11::class_<Nothing, c10d::Backend, c10::intrusive_ptr<Nothing>>(module, "Backend")
        .def(pybind11::init<int, int>());
}

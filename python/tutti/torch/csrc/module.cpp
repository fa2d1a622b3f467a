/* What Python sees of the backend. All of it is one unit, since PyTorch's headers take most of the time to compile. */
#include "backend.h"

#include <pybind11/chrono.h>
#include <pybind11/stl.h>

PYBIND11_DECLARE_HOLDER_TYPE(T, c10::intrusive_ptr<T>, true)

namespace py = pybind11;
using namespace tutti_torch;

namespace
{

py::bytes create_id(bool one_host)
{
    tutti_id id;
    check(one_host ? tutti_id_create_local(&id) : tutti_id_create(&id));
    return {id.internal, sizeof id.internal};
}

intrusive_ptr<Backend> join(const std::string &id_bytes, int rank, int size, const std::string &name,
                            std::optional<milliseconds> timeout)
{
    tutti_id id;
    TORCH_CHECK_VALUE(id_bytes.size() == sizeof id.internal, "Tutti: the store holds something else than an id");
    id_bytes.copy(id.internal, sizeof id.internal);
    tutti_options options = TUTTI_OPTIONS_INIT;
    options.name = name.c_str();
    options.timeout_ms = timeout ? std::max(*timeout, 1ms).count() : 0;
    options.idle = interrupted;
    tutti_comm *comm = nullptr;
    py::gil_scoped_release others_run;
    check(tutti_comm_join(&id, rank, size, &options, &comm));
    return c10::make_intrusive<Backend>(comm, timeout.value_or(kBackendDefaultTimeout));
}

} // namespace

PYBIND11_MODULE(tutti_torch, module)
{
    module.def("create_id", create_id);
    py::class_<Backend, c10d::Backend, intrusive_ptr<Backend>>(module, "Backend")
        .def(py::init(&join))
        /* PyTorch calls this on ranks outside a new group, whose members here meet without them. */
        .def("perform_nocolor_split", [](const Backend &, const py::object &) {});
    py::module_::import("atexit").attr("register")(
        py::cpp_function(Courier::stop_deliveries, py::call_guard<py::gil_scoped_release>()));
}

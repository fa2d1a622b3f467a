/* The module tutti._core. */
#include <Python.h>
#include <tutti.h>

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tutti._core", .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddStringConstant(module, "version", tutti_version()))
        Py_CLEAR(module);
    return module;
}

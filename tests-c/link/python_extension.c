#include <Python.h>

int workload(void);

static PyObject *run(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return PyLong_FromLong(workload());
}

static PyMethodDef methods[] = {{"run", run, METH_NOARGS, NULL}, {NULL, NULL, 0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "extension", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit_extension(void) { return PyModule_Create(&definition); }

#include "host/python_api.h"

#include <dlfcn.h>
#include <pthread.h>

struct python_api python_api;
static bool is_complete;

static void find_all(void) {
    if (!(python_api.call_with_array = dlsym(RTLD_DEFAULT, "PyObject_Vectorcall")))
        dlerror(); /* The program's next dlerror() must not give our error. */
#define FIND_FUNCTION(result, name, ...) &&(python_api.name = dlsym(RTLD_DEFAULT, #name))
#define FIND_OBJECT(name, symbol) &&(python_api.name = dlsym(RTLD_DEFAULT, #symbol))
    is_complete = true PYTHON_API_FUNCTIONS(FIND_FUNCTION) PYTHON_API_OBJECTS(FIND_OBJECT);
}

bool python_api_find(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_all);
    return is_complete;
}

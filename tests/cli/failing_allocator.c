/* Preloaded into numzoo, fails its allocation number FAILING_ALLOCATION and creates the file
 * "allocation-failed". Allocations of other libraries are not counted. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool should_fail(const void *caller) {
    static _Atomic long allocation_count;
    const char *failing_index = getenv("FAILING_ALLOCATION");
    Dl_info object;
    if (!failing_index || !dladdr(caller, &object) ||
        !strstr(basename(object.dli_fname), "numzoo") ||
        allocation_count++ != strtol(failing_index, nullptr, 10))
        return false;
    close(creat("allocation-failed", 0600));
    errno = ENOMEM;
    return true;
}

#define WRAP_ALLOCATOR(type, name, parameters, ...)                                                \
    type *name parameters {                                                                        \
        static typeof(name) *_Atomic next;                                                         \
        if (!next)                                                                                 \
            next = dlsym(RTLD_NEXT, #name);                                                        \
        return should_fail(__builtin_return_address(0)) ? nullptr : next(__VA_ARGS__);             \
    }

WRAP_ALLOCATOR(void, malloc, (size_t size), size)
WRAP_ALLOCATOR(void, calloc, (size_t nmemb, size_t size), nmemb, size)
WRAP_ALLOCATOR(void, realloc, (void *ptr, size_t size), ptr, size)
WRAP_ALLOCATOR(void, reallocarray, (void *ptr, size_t nmemb, size_t size), ptr, nmemb, size)
WRAP_ALLOCATOR(void, aligned_alloc, (size_t alignment, size_t size), alignment, size)
WRAP_ALLOCATOR(char, strdup, (const char *s), s)
WRAP_ALLOCATOR(char, strndup, (const char *string, size_t n), string, n)

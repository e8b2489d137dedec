/* The boundary between the caller's thread state and the library's. Library code runs in the
 * default floating-point mode and the "C" locale, and can be interrupted. */
#ifndef NZ_BASE_SCOPE_H
#define NZ_BASE_SCOPE_H

#include "base/error.h"
#include "base/float_state.h"

#include <locale.h>

typedef struct nz_scope {
    /* The outermost scope of the thread that made the public call; nullptr in a nested scope. */
    struct nz_scope *root;
    nz_float_state caller_float_state;
    locale_t caller_locale;
    /* Used in the root scope only. */
    _Atomic bool is_interrupted;
    int64_t next_callback_ns; /* 0 before the first poll */
} nz_scope;

/* The first statement of every public function; .ci/scopes.py checks this. The caller's state is
 * restored when the enclosing block ends. */
#define NZ_ENTRY_SCOPE                                                                             \
    NZ_SCOPED(nz_leave_scope) nz_scope entry_scope;                                                \
    nz_enter_scope(&entry_scope, nullptr)

/* `root` is that of another thread's call which this thread works for, or nullptr. */
void nz_enter_scope(nz_scope *scope, nz_scope *root);
void nz_leave_scope(nz_scope *scope);
nz_scope *nz_get_root_scope(void);

typedef struct {
    nz_scope *scope;
    nz_float_state library_float_state;
} nz_suspended_scope;

/* Runs the rest of the enclosing block, which calls a user's callback, in the caller's state. */
#define NZ_CALLBACK_SCOPE                                                                          \
    NZ_SCOPED(nz_resume_scope) nz_suspended_scope suspended_scope = nz_suspend_scope()

nz_suspended_scope nz_suspend_scope(void);
void nz_resume_scope(nz_suspended_scope *suspended);

/* True once the interrupt callback has asked to stop the current public call; it then stays true.
 * Costs a few nanoseconds, on any thread. A loop that ends early on it leaves incomplete results,
 * so nz_check_interrupt must follow before they are stored or used as indices. */
bool nz_is_interrupted(void);

/* The condition of a loop over chunks, which an interrupt ends after the first one. */
static inline bool nz_continues_at(int64_t index, int64_t count) {
    return index < count && (index == 0 || !nz_is_interrupted());
}

/* NZ_FAILED if nz_is_interrupted(). */
nz_status nz_check_interrupt(nz_error *error);

/* Whether nz_is_interrupted() on this thread calls an interrupt callback. */
bool nz_polls_interrupt_callback(void);

#endif

#include "base/scope.h"

#include <stdatomic.h>
#include <time.h>

constexpr int64_t INTERRUPT_INTERVAL_NS = 100'000'000;

static thread_local nz_scope *current_scope;
static locale_t c_locale;
static bool (*_Atomic interrupt_callback)(void);

[[gnu::constructor]] static void create_c_locale(void) {
    c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
}

static void save_caller_state(nz_scope *scope) {
    scope->caller_float_state = nz_get_float_state();
    scope->caller_locale = uselocale(c_locale);
}

static void restore_caller_state(const nz_scope *scope) {
    uselocale(scope->caller_locale);
    nz_change_float_state(nz_get_float_state(), scope->caller_float_state);
}

void nz_enter_scope(nz_scope *scope, nz_scope *root) {
    scope->root = nullptr;
    if (current_scope)
        return;
    current_scope = scope;
    scope->root = root ? root : scope;
    atomic_init(&scope->is_interrupted, false);
    scope->next_callback_ns = 0;
    save_caller_state(scope);
    nz_use_default_float_mode(scope->caller_float_state);
}

void nz_leave_scope(nz_scope *scope) {
    if (!scope->root)
        return;
    current_scope = nullptr;
    restore_caller_state(scope);
}

nz_scope *nz_get_root_scope(void) {
    return current_scope ? current_scope->root : nullptr;
}

nz_suspended_scope nz_suspend_scope(void) {
    nz_suspended_scope suspended = {current_scope, nz_get_float_state()};
    if (current_scope)
        restore_caller_state(current_scope);
    current_scope = nullptr;
    return suspended;
}

/* Any change that the callback made to the caller's state persists after the public call. */
void nz_resume_scope(nz_suspended_scope *suspended) {
    current_scope = suspended->scope;
    if (!current_scope)
        return;
    save_caller_state(current_scope);
    nz_change_float_state(current_scope->caller_float_state, suspended->library_float_state);
}

void nz_set_interrupt_callback(bool (*callback)(void)) {
    interrupt_callback = callback;
}

bool nz_polls_interrupt_callback(void) {
    return current_scope && current_scope->root == current_scope && interrupt_callback;
}

static bool is_callback_due(nz_scope *scope) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    int64_t now_ns = now.tv_sec * INT64_C(1'000'000'000) + now.tv_nsec;
    if (now_ns < scope->next_callback_ns)
        return false;
    bool is_first_reading = scope->next_callback_ns == 0;
    scope->next_callback_ns = now_ns + INTERRUPT_INTERVAL_NS;
    return !is_first_reading;
}

bool nz_is_interrupted(void) {
    nz_scope *scope = current_scope;
    if (!scope)
        return false;
    if (atomic_load_explicit(&scope->root->is_interrupted, memory_order_relaxed))
        return true;
    bool (*callback)(void) = interrupt_callback;
    if (scope != scope->root || !callback || !is_callback_due(scope))
        return false;
    NZ_CALLBACK_SCOPE;
    if (!callback())
        return false;
    scope->is_interrupted = true;
    return true;
}

nz_status nz_check_interrupt(nz_error *error) {
    return nz_is_interrupted() ? nz_failed(error, "interrupted") : NZ_OK;
}

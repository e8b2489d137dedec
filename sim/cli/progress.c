/* A run's output on standard error: notices and, on a terminal, a progress line updated in
 * place. */
#include "cli/cli.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

static bool has_output, on_terminal, line_shown;
static double start_time, last_update_time;
static volatile sig_atomic_t resumable;

static double get_monotonic_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void clear_progress(void) {
    if (line_shown)
        fputs("\r\033[K", stderr);
    line_shown = false;
}

static bool show_progress(void *, int64_t done, int64_t total, const char *workload) {
    double time = get_monotonic_seconds();
    bool first = start_time == 0;
    if (first)
        start_time = time;
    resumable = has_output && done < total;
    if (done == total) {
        clear_progress();
    } else if ((first || time - last_update_time > 0.1) && on_terminal) {
        /* A line that wraps cannot be rewritten. */
        struct winsize window = {};
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
        char line[256];
        snprintf(line, sizeof line, "%" PRId64 "/%" PRId64 " points, %.0f s: %s", done, total,
                 time - start_time, workload);
        char visible[sizeof line]; /* no character has more columns than bytes */
        size_t column_count = window.ws_col ? window.ws_col : 80;
        nz_escape_text(line, visible, column_count < sizeof line ? column_count : sizeof line);
        fprintf(stderr, "\r%s\033[K", visible);
        line_shown = true;
        last_update_time = time;
    }
    return true;
}

void print_resume_hint(void) {
    static const char line[] =
        "\nnumzoo: stopped; the same command goes on from the finished points\n";
    size_t skipped = !line_shown;
    if (resumable && write(STDERR_FILENO, line + skipped, sizeof line - 1 - skipped) >= 0)
        resumable = false;
}

static void show_notice(void *, const char *line) {
    fprintf(stderr, "%s\n", line);
}

nz_run_options make_run_options(const arguments *args) {
    has_output = args->text[OUTPUT] != nullptr;
    on_terminal = isatty(STDERR_FILENO);
    return (nz_run_options){.output = args->text[OUTPUT],
                            .save_outputs = args->text[SAVE_OUTPUTS] != nullptr,
                            .force = args->text[FORCE] != nullptr,
                            .update = args->text[UPDATE] != nullptr,
                            .team = args->team,
                            .progress = show_progress,
                            .notice = show_notice};
}

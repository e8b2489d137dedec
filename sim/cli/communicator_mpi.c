/* The communicator of `numzoo-mpi`. MPI's default handler aborts the job if any call fails. */
#include "cli/cli.h"

#include <mpi.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

enum { SIZE_TAG, DATA_TAG };
constexpr size_t max_segment_size = 1 << 30; /* MPI counts in int */

static nz_team world;

static int get_segment_size(size_t remaining_size) {
    return (int)(remaining_size < max_segment_size ? remaining_size : max_segment_size);
}

static void send_message(int to, const void *data, size_t size) {
    MPI_Send(&(uint64_t){size}, 1, MPI_UINT64_T, to, SIZE_TAG, MPI_COMM_WORLD);
    for (size_t done = 0; done < size; done += max_segment_size)
        MPI_Send((const char *)data + done, get_segment_size(size - done), MPI_BYTE, to, DATA_TAG,
                 MPI_COMM_WORLD);
}

/* MPI's blocking calls busy-wait, which would take a core from the compute threads. Each sleep
 * is a small fraction of the elapsed wait, so it adds little latency. */
static void sleep_with_backoff(struct timespec *delay) {
    const long min_delay_ns = 20000, max_delay_ns = 20000000;
    delay->tv_nsec += delay->tv_nsec == 0             ? min_delay_ns
                      : delay->tv_nsec < max_delay_ns ? delay->tv_nsec / 32
                                                      : 0;
    nanosleep(delay, nullptr);
}

/* MPI_Iprobe may test before it makes progress on incoming messages, so a failed probe is
 * repeated. */
static bool has_pending_message(MPI_Status *status) {
    int arrived = 0;
    for (int probe = 0; probe < 2 && !arrived; probe++)
        MPI_Iprobe(MPI_ANY_SOURCE, SIZE_TAG, MPI_COMM_WORLD, &arrived, status);
    return arrived;
}

static void *receive_message(int *from, size_t *size) {
    uint64_t length;
    MPI_Status status;
    for (struct timespec delay = {}; !has_pending_message(&status);)
        sleep_with_backoff(&delay);
    MPI_Recv(&length, 1, MPI_UINT64_T, status.MPI_SOURCE, SIZE_TAG, MPI_COMM_WORLD, &status);
    char *data = malloc(length);
    if (!data) {
        fputs("numzoo: out of memory for another rank's result\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, NZ_FAILED);
        abort(); /* MPI_Abort is only a best attempt */
    }
    for (size_t done = 0; done < length; done += max_segment_size)
        MPI_Recv(data + done, get_segment_size(length - done), MPI_BYTE, status.MPI_SOURCE,
                 DATA_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    *from = status.MPI_SOURCE;
    *size = length;
    return data;
}

/* Ranks that are bound to the same cores, or not bound at all, divide them. */
static node_placement find_node_placement(void) {
    cpu_set_t cores;
    int first = 0, sharing_rank_count;
    bool has_affinity = sched_getaffinity(0, sizeof cores, &cores) == 0;
    while (has_affinity && !CPU_ISSET(first, &cores))
        first++;
    MPI_Comm machine, neighbours;
    node_placement placement = {};
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &placement.rank);
    MPI_Comm_split(machine, first, 0, &neighbours);
    MPI_Comm_size(neighbours, &sharing_rank_count);
    if (has_affinity && sharing_rank_count > 1)
        placement.threads =
            CPU_COUNT(&cores) > sharing_rank_count ? CPU_COUNT(&cores) / sharing_rank_count : 1;
    MPI_Comm_free(&neighbours);
    MPI_Comm_free(&machine);
    return placement;
}

nz_status init_communicator(char **, const nz_team **team, node_placement *placement,
                            nz_error *error) {
    int threading, launched = get_launched_rank_count();
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading);
    world = (nz_team){.send = send_message, .receive = receive_message};
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world.size);
    if (threading < MPI_THREAD_SERIALIZED)
        return set_error(NZ_FAILED, error,
                         "this MPI has thread level %d; expected MPI_THREAD_SERIALIZED", threading);
    if (world.size < launched)
        return set_error(NZ_FAILED, error,
                         "%d ranks were started, but MPI sees %d; use the launcher of the MPI that "
                         "numzoo was built with",
                         launched, world.size);
    *team = &world;
    *placement = find_node_placement();
    return NZ_OK;
}

nz_status synchronize_status(nz_status status, nz_error *error) {
    if (world.size == 0)
        return status;
    struct {
        int rank, status;
    } first = {status == NZ_OK ? world.size : world.rank, (int)status};
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_2INT, MPI_MINLOC, MPI_COMM_WORLD);
    if (first.rank != world.rank)
        error->message[0] = '\0';
    else if (world.rank > 0)
        (void)set_error(status, error, "rank %d: %s", world.rank, error->message);
    return (nz_status)first.status;
}

/* A launcher kills every rank once one exits with a failure, so a barrier lets all finish
 * printing. */
void finalize_communicator(void) {
    if (world.size == 0)
        return;
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    int done;
    for (struct timespec delay = {}; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;)
        sleep_with_backoff(&delay);
    MPI_Finalize();
}

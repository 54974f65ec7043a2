/* The benchmark's C workloads, for one rank or two: `workload NAME STEPS`. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int rank, size;
static double out[1 << 18], in[1 << 18];

static void to_null(long steps) {
    for (long step = 0; step < steps; step++) {
        MPI_Send(out, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
        MPI_Recv(in, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

/* Real messages, without the jitter of a second core, which is larger than what is measured. */
static void message_to_self(int tag) {
    double received;
    MPI_Request request;
    MPI_Irecv(&received, 1, MPI_DOUBLE, rank, tag, MPI_COMM_WORLD, &request);
    MPI_Send(out, 1, MPI_DOUBLE, rank, tag, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void to_self(long steps) {
    for (long step = 0; step < steps; step++)
        message_to_self(0);
}

static void wildcards(long steps) {
    for (long step = 0; step < steps; step++) {
        MPI_Request request;
        MPI_Irecv(in, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
        MPI_Send(out, 1, MPI_DOUBLE, rank, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void tag_per_step(long steps) {
    for (long step = 0; step < steps; step++)
        message_to_self(step);
}

__attribute__((noinline)) static void descend(int depth, long steps) {
    if (depth > 0)
        descend(depth - 1, steps);
    else
        to_self(steps);
    __asm__ volatile(""); /* Prevents a tail call. */
}

static void deep_stack(long steps) {
    descend(40, steps);
}

static void collectives(long steps) {
    for (long step = 0; step < steps; step++) {
        MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        MPI_Bcast(out, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

/* With the other rank, if there is one. */
static void halo(long steps) {
    int peer = size - 1 - rank;
    for (long step = 0; step < steps; step++) {
        MPI_Request requests[12];
        for (int face = 0; face < 6; face++)
            MPI_Irecv(in + 64 * face, 64, MPI_DOUBLE, peer, face, MPI_COMM_WORLD, &requests[face]);
        for (int face = 0; face < 6; face++)
            MPI_Isend(out + 64 * face, 64, MPI_DOUBLE, peer, face, MPI_COMM_WORLD, &requests[6 + face]);
        MPI_Status statuses[12];
        MPI_Waitall(12, requests, statuses);
    }
}

static void polling(long steps) {
    int found;
    MPI_Request request;
    MPI_Irecv(in, 1, MPI_DOUBLE, rank, 0, MPI_COMM_WORLD, &request);
    for (long step = 0; step < steps; step++) {
        MPI_Test(&request, &found, MPI_STATUS_IGNORE);
        MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
    MPI_Send(out, 1, MPI_DOUBLE, rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void *second_thread(void *steps) {
    for (long step = 0; step < *(long *)steps; step++)
        message_to_self(1);
    return NULL;
}

static void two_threads(long steps) {
    pthread_t thread;
    pthread_create(&thread, NULL, second_thread, &steps);
    to_self(steps);
    pthread_join(thread, NULL);
}

static void ping_pong(long steps) {
    for (long step = 0; step < steps; step++) {
        if (rank == 0)
            MPI_Send(out, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(in, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1)
            MPI_Send(out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
}

static void allreduce(long steps) {
    for (long step = 0; step < steps; step++)
        MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

/* Sizes and tags in an order that does not repeat. */
static void irregular_ping_pong(long steps) {
    for (unsigned long step = 0, random = 1; step < (unsigned long)steps; step++) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        int count = 1 + (random >> 40) % 4, tag = (random >> 50) % 64;
        if (rank == 0)
            MPI_Send(out, count, MPI_DOUBLE, 1, tag, MPI_COMM_WORLD);
        MPI_Status status;
        MPI_Recv(in, 4, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        if (rank == 1)
            MPI_Send(out, count, MPI_DOUBLE, 0, tag, MPI_COMM_WORLD);
    }
}

/* Fills a recorder's tables with arguments that never repeat, then prints rank 0's memory map. */
static void memory(long steps) {
    for (int tag = 0; tag < steps; tag++) {
        MPI_Sendrecv_replace(out, 1, MPI_DOUBLE, 1 - rank, tag, 1 - rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    FILE *map = rank == 0 ? fopen("/proc/self/smaps", "r") : NULL;
    if (map) {
        for (int byte; (byte = getc(map)) != EOF;)
            putchar(byte);
        fclose(map);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void print_time_together(void) {
    struct timespec now;
    MPI_Barrier(MPI_COMM_WORLD);
    clock_gettime(CLOCK_REALTIME, &now);
    if (rank == 0)
        printf("%lld.%09ld\n", (long long)now.tv_sec, now.tv_nsec);
    fflush(stdout);
}

static void receive_first(long steps) {
    ping_pong(steps);
    print_time_together();
    MPI_Recv(in, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void send_first(long steps) {
    ping_pong(steps);
    print_time_together();
    MPI_Send(out, 1 << 18, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Recv(in, 1 << 18, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static const struct {
    const char *name;
    void (*run)(long steps);
} workloads[] = {
    {"null", to_null},
    {"self", to_self},
    {"wildcards", wildcards},
    {"tag-per-step", tag_per_step},
    {"deep-stack", deep_stack},
    {"collectives", collectives},
    {"halo", halo},
    {"polling", polling},
    {"two-threads", two_threads},
    {"ping-pong", ping_pong},
    {"allreduce", allreduce},
    {"irregular", irregular_ping_pong},
    {"memory", memory},
    {"receive-first", receive_first},
    {"send-first", send_first},
};

int main(int argc, char **argv) {
    for (size_t index = 0; argc == 3 && index < sizeof workloads / sizeof *workloads; index++) {
        if (strcmp(argv[1], workloads[index].name) == 0) {
            int level = workloads[index].run == two_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
            MPI_Init_thread(&argc, &argv, level, &level);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            MPI_Comm_size(MPI_COMM_WORLD, &size);
            double start = MPI_Wtime();
            workloads[index].run(atol(argv[2]));
            if (rank == 0)
                printf("seconds: %f\n", MPI_Wtime() - start);
            return MPI_Finalize();
        }
    }
    fputs("usage: workload NAME STEPS\n", stderr);
    return 2;
}

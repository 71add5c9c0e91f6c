// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* MPI. Rank 0 runs the tests, and rank 1 sends every message back. */
#include <stdlib.h>
#include <unistd.h>

#include <openmpi/mpi.h>

#include "../selftests/lib/check.h"
#include "lib/library.h"

/* A message's tag is its lane, or this. Errors are fatal by MPI's default. */
#define TAG_END LANES

static void there_and_back(int lane, void *to, const void *from)
{
	MPI_Send(from, LENGTH, MPI_BYTE, 1, lane, MPI_COMM_WORLD);
	MPI_Recv(to, LENGTH, MPI_BYTE, 1, lane, MPI_COMM_WORLD,
		 MPI_STATUS_IGNORE);
}

const struct route routes[] = {
	{ "MPI_Send", there_and_back, false },
	{ "MPI_Recv", there_and_back, true },
};

const size_t route_count = sizeof(routes) / sizeof(routes[0]);

/* Rank 1 is mostly idle, and under emulation its spinning would slow rank 0. */
static int sleep_until_done(MPI_Request *request)
{
	MPI_Status status;
	int done;

	for (int polls = 1;; polls++) {
		MPI_Test(request, &done, &status);
		if (done)
			return status.MPI_TAG;
		if (polls % 2 == 0)
			usleep(1000);
	}
}

static void echo(void)
{
	uint8_t *buf = buffer_reserve(LENGTH);
	MPI_Request request;

	for (;;) {
		int tag;

		MPI_Irecv(buf, LENGTH, MPI_BYTE, 0, MPI_ANY_TAG, MPI_COMM_WORLD,
			  &request);
		tag = sleep_until_done(&request);
		if (tag == TAG_END)
			return;
		MPI_Isend(buf, LENGTH, MPI_BYTE, 0, tag, MPI_COMM_WORLD,
			  &request);
		sleep_until_done(&request);
	}
}

void library_open(void)
{
	int level, rank;

	MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
	if (level != MPI_THREAD_MULTIPLE)
		fatal("this MPI does not support threads");
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (!rank)
		return;
	echo();
	MPI_Finalize();
	exit(EXIT_SUCCESS);
}

void library_close(void)
{
	MPI_Send(NULL, 0, MPI_BYTE, 1, TAG_END, MPI_COMM_WORLD);
	MPI_Finalize();
}

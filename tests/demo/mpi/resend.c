// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A plain MPI program for two ranks, with no rdmareg code. Rank 0 sends a buffer in
 * shared memory, frees its pages by punching a hole, fills it anew and sends it
 * again. Rank 1 prints how many bytes of each message are wrong.
 *
 * The MPI library's registration cache does not notice the hole, so the second send
 * goes through a key for the old pages.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <mpi.h>

#define LENGTH (1 << 20)

static void send_twice(void)
{
	int fd = memfd_create("buffer", 0);
	char *buf;

	if (fd < 0 || ftruncate(fd, LENGTH))
		err(EXIT_FAILURE, "cannot make shared memory");
	buf = mmap(NULL, LENGTH, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (buf == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");

	memset(buf, 'A', LENGTH);
	MPI_Send(buf, LENGTH, MPI_BYTE, 1, 0, MPI_COMM_WORLD);

	if (fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
		      LENGTH))
		err(EXIT_FAILURE, "fallocate");

	memset(buf, 'B', LENGTH);
	MPI_Send(buf, LENGTH, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
}

static void receive(char sent)
{
	static char buf[LENGTH];
	int wrong = 0;

	MPI_Recv(buf, LENGTH, MPI_BYTE, 0, 0, MPI_COMM_WORLD,
		 MPI_STATUS_IGNORE);
	for (int i = 0; i < LENGTH; i++)
		wrong += buf[i] != sent;
	printf("sent '%c', received '%c': %d of %d bytes wrong\n", sent, buf[0],
	       wrong, LENGTH);
}

/* By default an MPI call that fails ends the job. */
int main(int argc, char **argv)
{
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 0) {
		send_twice();
	} else if (rank == 1) {
		receive('A');
		receive('B');
	}
	MPI_Finalize();
	return 0;
}

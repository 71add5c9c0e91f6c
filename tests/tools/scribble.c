// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * "scribble FILE" changes a file's first byte through a shared mapping, and says
 * so. It does that again at each SIGUSR1, which updates no timestamp.
 */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
	sigset_t signals;
	char *bytes;
	int number;

	if (argc != 2)
		errx(2, "usage: scribble FILE");
	bytes = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED,
		     open(argv[1], O_RDWR), 0);
	if (bytes == MAP_FAILED)
		err(1, "cannot map %s", argv[1]);
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	setlinebuf(stdout);
	do {
		bytes[0]++;
		puts("changed");
	} while (!sigwait(&signals, &number));
	return 1;
}

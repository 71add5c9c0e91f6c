/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BENCH_REGISTRAR_H
#define BENCH_REGISTRAR_H

#include <stddef.h>

/*
 * One way to register memory on the test device, always for local write, remote
 * read and remote write. Every call exits with a message if it fails.
 */
struct bench_registrar {
	void *(*open)(void);
	void (*close)(void *domain);
	void *(*create)(void *domain, void *buffer, size_t length);
	void (*destroy)(void *region);
};

/* Their domains are a struct rdmareg_domain and a struct ibv_pd. */
extern const struct bench_registrar bench_rdmareg, bench_verbs;

/* A buffer, and where to register it. */
struct bench_job {
	const struct bench_registrar *registrar;
	void *domain;
	void *buffer;
	size_t length;
};

struct bench_job bench_job_open(const struct bench_registrar *registrar,
				void *buffer, size_t length);
void bench_job_close(const struct bench_job *job);

/* Registers and deregisters; the call of a struct bench_side. */
void bench_job_cycle(void *job);

/* Registers the buffer @count times over, and undoes that. */
void bench_job_hold(const struct bench_job *job, void **regions, size_t count);
void bench_job_release(const struct bench_job *job, void **regions,
		       size_t count);

#endif

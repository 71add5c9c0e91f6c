/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The checks of one device, which run in order and stop at the first failure. */
#ifndef RDMAREG_CLI_DOCTOR_H
#define RDMAREG_CLI_DOCTOR_H

#include <stdbool.h>

#include <rdmareg.h>

#define TIMEOUT_MS 5000
/* Covers several packets and pages, yet two fit an RLIMIT_MEMLOCK of 64 KiB. */
#define BUFFER_SIZE 16384

/* One end of the connection. The peer uses the owner's key. */
struct side {
	struct rdmareg_domain *domain;
	struct rdmareg_conn *conn;
	struct rdmareg_region *region;
	uint8_t *buffer;
};

struct exam {
	const char *check; /* the name of the running check */
	struct rdmareg_device_info device;
	struct rdmareg_gid_info *gids;
	int nr_gids;
	struct rdmareg_sockaddr ip; /* an IP address of the device */
	struct side owner;
	struct side peer;
};

enum verdict {
	PASSED,
	SKIPPED,
	FAILED
};

/* Prints a result line of the running check. Returns false for FAILED. */
bool print_result(const struct exam *exam, enum verdict verdict,
		  const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Fails the running check with the library's last error. */
bool call_failed(const struct exam *exam);

/* doctor-module.c. It prints nothing if it finds no sign of a mismatch. */
bool check_symbols(struct exam *exam);

/* doctor-setup.c */
bool check_limits(struct exam *exam);
bool check_dma(struct exam *exam);
bool check_gids(struct exam *exam);
bool check_watch(struct exam *exam);
bool check_memlock(struct exam *exam);
bool check_ip(struct exam *exam);

/* doctor-traffic.c */
bool check_connect(struct exam *exam);
bool check_register(struct exam *exam);
bool check_write(struct exam *exam);
bool check_read(struct exam *exam);
bool check_revoke(struct exam *exam);
bool check_fast(struct exam *exam);
bool check_datagram(struct exam *exam);

#endif

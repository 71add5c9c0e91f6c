/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A conn that carries the protocol, with its time limit, its pinned buffer and
 * its first failure. Calls return false once it has failed.
 *
 * One thread owns it. While the owner waits for a file, which takes any time, a
 * second thread tells the peer that this end lives, and interrupts the owner's
 * system call if the peer does not.
 */
#ifndef RDMAREG_CLI_CHANNEL_H
#define RDMAREG_CLI_CHANNEL_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "protocol.h"

#define DEFAULT_TIMEOUT_MS 30000
#define MIN_TIMEOUT_MS 1000
#define MAX_TIMEOUT_MS (24 * 3600 * 1000)

/* A ring's worth of DATA or FREE, and the END. */
#define INBOX_SIZE (RING_SLOTS + 1)

struct channel {
	struct rdmareg_domain *domain;
	struct rdmareg_conn *conn;
	int timeout_ms;

	pthread_t owner;
	pthread_t keeper;
	bool has_keeper;
	sem_t stop;
	atomic_bool failed;

	/* Guards the rest. The owner holds it unless it has paused. */
	pthread_mutex_t lock;
	uint64_t submitted;
	uint64_t reaped;
	struct message inbox[INBOX_SIZE];
	unsigned int waiting;
	struct rdmareg_region *buffer;
	struct message farewell; /* the ERROR that the peer is owed, if any */
	struct message peer_error; /* the ERROR that the peer sent, if any */
	enum message_type last_heard;
	/* An ALIVE came right after the ACCEPT: the upload is built aside. */
	atomic_bool aside;
	char why[512];
};

/* The sizes that the conn needs. */
struct rdmareg_endpoint_attr channel_endpoint_attr(void);

/* The caller keeps @domain and @conn, and closes them after channel_close(). */
bool channel_open(struct channel *channel, struct rdmareg_domain *domain,
		  struct rdmareg_conn *conn, int timeout_ms);
/* Delivers the last message, disconnects and unpins. What was heard stays valid. */
void channel_close(struct channel *channel);

/* Makes channel->buffer, of zeroes. */
bool channel_pin(struct channel *channel, size_t size, unsigned int access);

/* Does not wait for the peer. @first, if given, is submitted ahead of it. */
bool channel_send(struct channel *channel, const struct message *message,
		  const struct rdmareg_op *first);
/* Waits until the first @count operations ever submitted have completed. */
bool channel_settle(struct channel *channel, uint64_t count);
/* Waits for a message other than ALIVE. An ERROR fails the channel. */
bool channel_receive(struct channel *channel, struct message *message);
/* The same, but any other type is a fault. */
bool channel_expect(struct channel *channel, enum message_type type,
		    struct message *message);

/*
 * Gives the peer a moment to disconnect first. An end that hangs up on the last
 * message may never acknowledge it, which keeps the other end waiting.
 */
void channel_await_close(struct channel *channel);

/* Between these two, the owner may only read channel->failed. */
void channel_pause(struct channel *channel);
void channel_resume(struct channel *channel);

/* These record the first failure, to be sent to the peer, and return false. */
bool channel_fail(struct channel *channel, enum fault fault, uint64_t value);
/* For FAULT_READ and FAULT_WRITE. */
bool channel_fail_file(struct channel *channel, enum fault fault, int errnum);
/* With words for this end. The peer is not told of FAULT_NONE. */
__attribute__((format(printf, 3, 4))) bool
channel_fail_text(struct channel *channel, enum fault fault, const char *format,
		  ...);

#endif

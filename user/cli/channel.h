/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A channel is a conn that carries the copy protocol, together with its
 * timeout, its registered buffer and its first failure. Once it has failed,
 * calls return false.
 *
 * One thread owns the channel. File I/O can take any time, so the owner pauses
 * the channel around it. A keepalive thread then sends ALIVE to the peer, and
 * interrupts the owner's system call if the channel fails.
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

/* Room for a DATA or FREE for each ring slot, and for the END. */
#define INBOX_SIZE (RING_SLOTS + 1)

struct channel {
	struct rdmareg_domain *domain;
	struct rdmareg_conn *conn;
	int timeout_ms;

	pthread_t owner;
	pthread_t keepalive_thread;
	bool has_keepalive_thread;
	sem_t stop;
	atomic_bool failed;

	/* Guards the members below. The owner holds it except while paused. */
	pthread_mutex_t lock;
	uint64_t submitted;
	uint64_t reaped;
	struct message inbox[INBOX_SIZE];
	unsigned int inbox_count;
	struct rdmareg_region *buffer;
	struct message own_error; /* the ERROR to send on close, if any */
	struct message peer_error; /* the ERROR that the peer sent, if any */
	enum message_type last_received;
	/*
	 * An ALIVE right after the ACCEPT means that the server stages the
	 * upload in a temporary file, so a failed copy overwrites nothing.
	 */
	atomic_bool upload_staged;
	char why[512];
};

/* The queue sizes that a channel's conn needs. */
struct rdmareg_endpoint_attr channel_endpoint_attr(void);

/* The caller keeps @domain and @conn, and closes them after channel_close(). */
bool channel_open(struct channel *channel, struct rdmareg_domain *domain,
		  struct rdmareg_conn *conn, int timeout_ms);
/*
 * Delivers the last message, disconnects and unpins the buffer. The recorded
 * errors can still be read afterwards.
 */
void channel_close(struct channel *channel);

/* Allocates and registers channel->buffer, filled with zeroes. */
bool channel_pin(struct channel *channel, size_t size, unsigned int access);

/*
 * Sends @message without waiting for the peer. @first, if not NULL, is
 * submitted just before it.
 */
bool channel_send(struct channel *channel, const struct message *message,
		  const struct rdmareg_op *first);
/* Waits until the first @count operations ever submitted have completed. */
bool channel_wait_completed(struct channel *channel, uint64_t count);
/* Waits for a message other than ALIVE. An ERROR fails the channel. */
bool channel_receive(struct channel *channel, struct message *message);
/* As channel_receive(), but a message of another type fails the channel. */
bool channel_expect(struct channel *channel, enum message_type type,
		    struct message *message);

/*
 * Gives the peer a moment to disconnect first. If we disconnected right after
 * the last message, our device might never acknowledge it, and the peer would
 * wait.
 */
void channel_await_close(struct channel *channel);

/* Between these two, the owner may only read channel->failed. */
void channel_pause(struct channel *channel);
void channel_resume(struct channel *channel);

/* These record the first failure, to be sent to the peer, and return false. */
bool channel_fail(struct channel *channel, enum fault fault, uint64_t value);
/* For FAULT_READ and FAULT_WRITE. */
bool channel_fail_file(struct channel *channel, enum fault fault, int errnum);
/* Takes the text to print locally. FAULT_NONE is not sent to the peer. */
__attribute__((format(printf, 3, 4))) bool
channel_fail_text(struct channel *channel, enum fault fault, const char *format,
		  ...);

#endif

// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Uses the buffer that the sample driver, or owner.c, offers. */
#include <endian.h>
#include <stdbool.h>
#include <sys/utsname.h>

#include "lib/demo.h"

static char buffer[BUFFER_SIZE], expected[BUFFER_SIZE];
static struct rdmareg_domain *domain;
static struct rdmareg_region *region;
static struct rdmareg_conn *conn;
static uint64_t iova;
static uint32_t rkey;

static void get_offer(const struct sockaddr *owner)
{
	struct offer offer;

	conn = must_make(rdmareg_conn_connect(domain, owner, NULL, TIMEOUT_MS));
	if (must(rdmareg_conn_receive(conn, &offer, sizeof(offer),
				      TIMEOUT_MS)) != sizeof(offer) ||
	    be32toh(offer.length) < BUFFER_SIZE)
		errx(1, "the offer is too short");
	iova = be64toh(offer.iova);
	rkey = be32toh(offer.rkey);
}

static void read_and_compare(void)
{
	memset(buffer, '?', BUFFER_SIZE);
	must(rdmareg_conn_read(conn, region, 0, BUFFER_SIZE, iova, rkey,
			       TIMEOUT_MS));
	if (memcmp(buffer, expected, BUFFER_SIZE))
		errx(1, "read \"%.40s\", which differs from \"%.40s\"", buffer,
		     expected);
}

/* Writes the text again and again, with its NUL, over the whole buffer. */
static int write_text(const char *text)
{
	for (size_t i = 0; i < BUFFER_SIZE; i++)
		buffer[i] = text[i % (strlen(text) + 1)];
	return rdmareg_conn_write(conn, region, 0, BUFFER_SIZE, iova, rkey,
				  TIMEOUT_MS);
}

static void have_key_revoked(void)
{
	char answer[sizeof(OFFER_REVOKED)] = "";

	must(rdmareg_conn_send(conn, OFFER_REVOKE, sizeof(OFFER_REVOKE),
			       TIMEOUT_MS));
	must(rdmareg_conn_receive(conn, answer, sizeof(answer), TIMEOUT_MS));
	if (memcmp(answer, OFFER_REVOKED, sizeof(answer)))
		errx(1, "the owner did not revoke the key");
}

/* The rxe of Linux 5.10 sends no NAK. The write fails when the owner disconnects. */
static bool was_refused(int cause)
{
	struct utsname kernel;

	if (!uname(&kernel) && strverscmp(kernel.release, "5.11") < 0)
		return cause == RDMAREG_CAUSE_FLUSHED;
	return cause == RDMAREG_CAUSE_REMOTE_ACCESS;
}

int main(int argc, char **argv)
{
	const struct sockaddr *owner;

	if (argc != 5)
		errx(2, "usage: peer IP PORT OWNER-NAME GREETING");
	owner = parse_address(argv[1], argv[2]);
	domain = must_make(rdmareg_domain_open(NULL));
	region = must_make(rdmareg_region_create(domain, buffer, BUFFER_SIZE,
						 RDMAREG_ACCESS_LOCAL_WRITE));

	get_offer(owner);
	say(argv[3], "offers %d bytes under key %#x", BUFFER_SIZE, rkey);

	snprintf(expected, BUFFER_SIZE, "%s", argv[4]);
	read_and_compare();
	say("peer", "reads through the key: \"%s\"", buffer);

	must(write_text("hello from the peer"));
	memcpy(expected, buffer, BUFFER_SIZE);
	read_and_compare();
	say("peer", "writes \"%s\" and reads it back: all bytes match", buffer);

	have_key_revoked();
	say(argv[3], "revokes key %#x", rkey);

	if (!write_text("too late"))
		errx(1, "the revoked key still works");
	if (!was_refused(rdmareg_last_cause()))
		errx(1, "%s", rdmareg_last_error());
	say("peer", "writes with the old key: refused");

	/* A refused access ends the connection. */
	rdmareg_conn_close(conn);
	get_offer(owner);
	read_and_compare();
	say("peer", "reads with a new key, %#x: the memory is unchanged", rkey);

	rdmareg_conn_close(conn);
	must(rdmareg_region_put(region));
	rdmareg_domain_close(domain);
	return 0;
}

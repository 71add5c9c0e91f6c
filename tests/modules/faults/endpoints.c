// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sweeps of the calls that make addresses, listeners, conns and dgrams. */
#include "../../../kernel/base/domain.h"
#include "stage.h"

static const char message[] = "a message";

static void assert_completed(struct ktest *t, int reaped,
			     const struct rdmareg_completion *completion)
{
	ASSERT_EQ(reaped, 1);
	ASSERT_EQ(completion->error, 0);
}

/* Sends a datagram to itself, through an address of its own domain. */
static void assert_echoes(struct ktest *t, struct rdmareg_dgram *dgram,
			  struct rdmareg_address *address,
			  struct rdmareg_sender *sender)
{
	struct rdmareg_op op = {
		.opcode = RDMAREG_OP_SEND,
		.data = message,
		.length = sizeof(message),
		.address = address,
	};
	struct rdmareg_completion completion;
	struct rdmareg_endpoint_info info;
	char got[sizeof(message)];

	rdmareg_dgram_query(dgram, &info);
	op.qpn = info.qpn;
	ASSERT_EQ(rdmareg_dgram_submit(dgram, &op, 1, NULL), 0);
	assert_completed(t,
			 rdmareg_dgram_reap(dgram, &completion, 1, 1,
					    KTEST_PATIENCE_MS, NULL),
			 &completion);
	ASSERT_EQ(rdmareg_dgram_receive(dgram, got, sizeof(got), sender,
					KTEST_PATIENCE_MS, NULL),
		  sizeof(message));
	ASSERT_BYTES(got, message, sizeof(message));
}

/* A domain caches its addresses, so each call gets a new one. */
struct errand {
	struct rdmareg_domain *domain;
	struct sockaddr *ip;
	struct rdmareg_address_attr attr;
	struct rdmareg_sender sender;
};

static void *resolve(struct stage *s)
{
	struct errand *errand = s->context;

	return rdmareg_address_resolve(errand->domain, errand->ip, NULL,
				       KTEST_PATIENCE_MS, &s->err);
}

static void new_domain(struct stage *s)
{
	struct errand *errand = s->context;

	errand->domain = domain_of(s->t, s->client);
}

static void put_domain(struct stage *s)
{
	struct errand *errand = s->context;

	ktest_undo(s->t, errand->domain);
}

static void *make_dgram(struct stage *s)
{
	struct errand *errand = s->context;

	return rdmareg_dgram_create(errand->domain, &small_queues, &s->err);
}

static void check_address(struct stage *s, void *address)
{
	struct errand *errand = s->context;
	struct rdmareg_address_info info;
	struct ktest *t = s->t;
	void *dgram = KEEP(dgram, make_dgram(s));

	assert_echoes(t, dgram, address, &errand->sender);
	rdmareg_address_query(address, &info);
	errand->attr = info.attr;
	ktest_undo(t, dgram);
}

static struct stage *errand_new(struct ktest *t, int family)
{
	struct stage *s = stage_new(t);
	struct errand *errand = ktest_alloc(t, sizeof(*errand));

	errand->domain = s->domain;
	errand->ip = local_ip(t, family);
	s->context = errand;
	ktest_undo(t, (void *)local_gid(t, s->client->device, family));
	check_address(s, KEEP(address, resolve(s)));
	return s;
}

#define SWEEP_ADDRESS(s, fn)                                            \
	SWEEP(s, fn, check_address, drop_address, .before = new_domain, \
	      .after = put_domain)

KTEST(address_resolve_ipv4)
{
	SWEEP_ADDRESS(errand_new(t, AF_INET), resolve);
}

KTEST(address_resolve_ipv6)
{
	SWEEP_ADDRESS(errand_new(t, AF_INET6), resolve);
}

static void *make_address(struct stage *s)
{
	struct errand *errand = s->context;

	return rdmareg_address_create(errand->domain, &errand->attr,
				      KTEST_PATIENCE_MS, &s->err);
}

KTEST(address_create)
{
	SWEEP_ADDRESS(errand_new(t, AF_INET), make_address);
}

static void *reply(struct stage *s)
{
	struct errand *errand = s->context;

	return rdmareg_address_reply(errand->domain, &errand->sender,
				     KTEST_PATIENCE_MS, &s->err);
}

KTEST(address_reply)
{
	SWEEP_ADDRESS(errand_new(t, AF_INET), reply);
}

KTEST(a_full_device_costs_the_idle_addresses)
{
	struct stage *s = errand_new(t, AF_INET);
	struct flaky_census census = flaky_census();
	struct errand *errand = s->context;
	void *address;

	errand->attr.traffic_class = 4;
	rdmareg_address_put(ASSERT_PTR(make_address(s)));
	ASSERT_EQ(flaky_census().ahs, census.ahs + 1);

	errand->attr.traffic_class = 8;
	REFUSE_ALL(.verbs = FLAKY_CREATE_AH, .error = -ENOSPC);
	address = make_address(s);
	ASSERT(flaky_disarm());
	assert_failure(t, KTEST_HERE, (long)address, drop_address, &s->err,
		       ENOSPC, RDMAREG_CAUSE_DEVICE_FULL);
	assert_census(t, census);
	check_address(s, KEEP(address, make_address(s)));
}

static void check_dgram(struct stage *s, void *dgram)
{
	struct ktest *t = s->t;
	void *address = KEEP(address, resolve(s));

	assert_echoes(t, dgram, address, NULL);
	ktest_undo(t, address);
}

KTEST(dgram_create)
{
	SWEEP(errand_new(t, AF_INET), make_dgram, check_dgram, drop_dgram,
	      .before = new_domain, .after = put_domain);
}

static void *make_listener(struct stage *s)
{
	return rdmareg_listener_create(s->context, NULL, &s->err);
}

static void check_port_is_taken(struct stage *s, void *listener)
{
	struct ktest *t = s->t;

	ASSERT_EQ(PTR_ERR(make_listener(s)), -EADDRINUSE);
}

/* On one port throughout, which a failure must leave free. */
KTEST(listener_create)
{
	struct stage *s = stage_new(t);
	struct sockaddr_in *local = (void *)local_ip(t, AF_INET);

	local->sin_port = htons(7471);
	s->context = local;
	SWEEP(s, make_listener, check_port_is_taken, drop_listener,
	      .calls_no_verb = true);
}

static void check_conn(struct stage *s, void *conn)
{
	struct rdmareg_op op = {
		.opcode = RDMAREG_OP_SEND,
		.data = message,
		.length = sizeof(message),
	};
	struct rdmareg_completion completion;
	char got[sizeof(message)];
	struct ktest *t = s->t;
	struct rdmareg_conn *far = far_end_conn(t, s->context);

	ASSERT_EQ(rdmareg_conn_submit(conn, &op, 1, NULL), 0);
	assert_completed(t,
			 rdmareg_conn_reap(conn, &completion, 1, 1,
					   KTEST_PATIENCE_MS, NULL),
			 &completion);
	ASSERT_EQ(rdmareg_conn_receive(far, got, sizeof(got), KTEST_PATIENCE_MS,
				       NULL),
		  sizeof(message));
	ASSERT_BYTES(got, message, sizeof(message));
}

static void far_accepts(struct stage *s)
{
	far_end_accept(s->t, s->context);
}

static void far_dials(struct stage *s)
{
	far_end_dial(s->t, s->context);
}

static void far_resets(struct stage *s)
{
	far_end_reset(s->t, s->context);
}

static void *connect(struct stage *s)
{
	return far_end_connect(s, s->context);
}

KTEST(conn_connect)
{
	struct stage *s = stage_new(t);

	s->context = far_end_new(s);
	SWEEP(s, connect, check_conn, drop_conn, .before = far_accepts,
	      .after = far_resets);
}

static void toggle_query_port_quirk(void *arg)
{
	struct rdmareg_device_hold *hold = arg;

	hold->dev.quirks ^= RDMAREG_QUIRK_QUERY_PORT_LOGS;
}

/* rxe's port is not queried for each endpoint, so the sweeps miss this failure. */
KTEST(a_failed_port_query_is_not_remembered)
{
	struct stage *s = stage_new(t);
	void *object;

	s->context = far_end_new(s);
	toggle_query_port_quirk(s->domain->binding->hold);
	ktest_defer(t, toggle_query_port_quirk, s->domain->binding->hold);
	REFUSE_ALL(.verbs = FLAKY_QUERY_PORT);
	object = rdmareg_dgram_create(s->domain, NULL, &s->err);
	ASSERT(flaky_disarm());
	assert_failure(t, KTEST_HERE, (long)object, drop_dgram, &s->err, EIO,
		       RDMAREG_CAUSE_DEVICE_FAILED);

	REFUSE_ALL(.verbs = FLAKY_QUERY_PORT);
	object = connect(s);
	ASSERT(flaky_disarm());
	assert_failure(t, KTEST_HERE, (long)object, drop_conn, &s->err, EIO,
		       RDMAREG_CAUSE_DEVICE_FAILED);

	far_accepts(s);
	check_conn(s, KEEP(conn, connect(s)));
}

static void *accept(struct stage *s)
{
	struct far_end *far = s->context;

	return rdmareg_conn_accept(s->domain, far->listener, &small_queues,
				   KTEST_PATIENCE_MS, &s->err);
}

KTEST(conn_accept)
{
	struct stage *s = stage_new(t);

	s->context = far_end_new(s);
	SWEEP(s, accept, check_conn, drop_conn, .before = far_dials,
	      .after = far_resets);
}

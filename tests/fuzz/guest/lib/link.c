// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "../../../selftests/lib/rig.h"
#include "link.h"

#define LINKS 32
/* 4 us times two to this power: about 130 ms. */
#define ACK_TIMEOUT 15

static struct {
	struct link links[LINKS];
	uint8_t data[LINK_DATA_SIZE];
} memory;

uint8_t *link_data = memory.data;
static const struct link *const end = memory.links + LINKS;

static struct rdma_event_channel *events;
static struct ibv_comp_channel *completions;
static struct rdma_cm_id *listener;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static bool (*refuses_request)(void);
static int stop_fd;
static bool stopped;

void link_end(struct link *link)
{
	if (!link->dead)
		rdma_disconnect(link->id);
	link->dead = true;
}

void link_end_others(const struct link *link)
{
	for (struct link *other = memory.links; other < end; other++)
		if (other != link && other->id &&
		    !strcmp(other->nqn, link->nqn))
			link_end(other);
}

static void link_free(struct link *link)
{
	/* There is no QP if the host gave up before the QP was created. */
	if (link->id->qp)
		rdma_destroy_qp(link->id);
	fuzz_check(!ibv_destroy_cq(link->send_cq) &&
			   !ibv_destroy_cq(link->recv_cq) &&
			   !rdma_destroy_id(link->id),
		   "cannot free a link: %m");
	link->id = NULL;
}

static void post_receive(struct link *link, uint64_t index)
{
	struct ibv_sge sge = { (uintptr_t)link->capsules[index], CAPSULE_SIZE,
			       mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = index,
				  .sg_list = &sge,
				  .num_sge = 1 };
	struct ibv_recv_wr *bad;

	if (ibv_post_recv(link->id->qp, &wr, &bad))
		link_end(link);
}

static struct ibv_cq *make_cq(void)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, 2 * LINK_RECEIVES, NULL,
					  completions, 0);

	fuzz_check(cq && !ibv_req_notify_cq(cq, 0), "cannot make a CQ: %m");
	return cq;
}

static void link_accept(struct rdma_cm_id *id, bool admin)
{
	struct ibv_qp_init_attr attr = { .cap = { 2, LINK_RECEIVES, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };
	struct rdma_conn_param param = { .initiator_depth = 1,
					 .rnr_retry_count = 7 };
	uint8_t timeout = ACK_TIMEOUT;
	struct link *link = NULL;

	for (struct link *other = memory.links; other < end; other++)
		if (!other->id)
			link = other;
	fuzz_check(link, "the host has too many connections");
	*link = (struct link){ .id = id, .admin = admin };
	id->context = link;
	link->send_cq = make_cq();
	link->recv_cq = make_cq();
	attr.send_cq = link->send_cq;
	attr.recv_cq = link->recv_cq;
	rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT,
			&timeout, sizeof(timeout));
	if (rdma_create_qp(id, pd, &attr)) {
		link->dead = true;
		return;
	}
	for (int i = 0; i < LINK_RECEIVES; i++)
		post_receive(link, i);
	if (rdma_accept(id, &param))
		link->dead = true;
}

static void reject(struct rdma_cm_id *id)
{
	uint8_t data[8];

	fuzz_fill(data, sizeof(data));
	if (fuzz_one_in(2))
		memcpy(data + 2, (uint8_t[]){ fuzz_below(12), 0 }, 2);
	rdma_reject(id, data, fuzz_below(sizeof(data) + 1));
	rdma_destroy_id(id);
}

static void take_event(struct rdma_cm_event *event)
{
	const uint8_t *request = event->param.conn.private_data;
	enum rdma_cm_event_type type = event->event;
	struct rdma_cm_id *id = event->id;
	bool admin = type == RDMA_CM_EVENT_CONNECT_REQUEST && !request[2];

	rdma_ack_cm_event(event);
	if (type != RDMA_CM_EVENT_CONNECT_REQUEST) {
		if (type != RDMA_CM_EVENT_ESTABLISHED && id->context)
			link_end(id->context);
	} else if (refuses_request()) {
		reject(id);
	} else {
		link_accept(id, admin);
	}
}

static void wait_for_news(void)
{
	struct pollfd fds[] = { { events->fd, POLLIN, 0 },
				{ completions->fd, POLLIN, 0 },
				{ stop_fd, POLLIN, 0 } };
	struct rdma_cm_event *event;
	struct ibv_cq *cq;
	void *context;

	poll(fds, ARRAY_SIZE(fds), -1);
	stopped = fds[2].revents;
	if (fds[0].revents && !rdma_get_cm_event(events, &event))
		take_event(event);
	if (fds[1].revents && !ibv_get_cq_event(completions, &cq, &context)) {
		ibv_ack_cq_events(cq, 1);
		ibv_req_notify_cq(cq, 0);
	}
}

static bool completes(struct link *link)
{
	struct ibv_wc wc;

	while (!link->dead && !stopped) {
		if (ibv_poll_cq(link->send_cq, 1, &wc) > 0)
			return wc.status == IBV_WC_SUCCESS;
		wait_for_news();
	}
	return false;
}

static bool post(struct link *link, enum ibv_wr_opcode opcode,
		 struct remote remote, bool twice)
{
	struct ibv_sge sge = { (uintptr_t)link_data, remote.length, mr->lkey };
	struct ibv_send_wr copy = {
		.sg_list = &sge,
		.num_sge = !!remote.length,
		.opcode = IBV_WR_SEND,
	};
	struct ibv_send_wr wr = {
		.next = twice ? &copy : NULL,
		.sg_list = &sge,
		.num_sge = !!remote.length,
		.opcode = opcode,
		.wr.rdma = { remote.addr, remote.rkey },
	};
	struct ibv_send_wr *bad;

	if (opcode == IBV_WR_SEND_WITH_INV)
		wr.invalidate_rkey = remote.rkey;
	if (!link->dead && !ibv_post_send(link->id->qp, &wr, &bad) &&
	    completes(link) && (!twice || completes(link)))
		return true;
	link_end(link);
	return false;
}

bool link_post(struct link *link, enum ibv_wr_opcode opcode,
	       struct remote remote)
{
	return post(link, opcode, remote, false);
}

bool link_send_twice(struct link *link, enum ibv_wr_opcode opcode,
		     struct remote remote)
{
	return post(link, opcode, remote, true);
}

struct link *links_next(uint8_t capsule[CAPSULE_SIZE])
{
	struct ibv_wc wc;

	for (; !stopped; wait_for_news()) {
		for (struct link *link = memory.links; link < end; link++) {
			if (link->id && !link->dead &&
			    ibv_poll_cq(link->recv_cq, 1, &wc) > 0) {
				if (wc.status == IBV_WC_SUCCESS) {
					memcpy(capsule,
					       link->capsules[wc.wr_id],
					       CAPSULE_SIZE);
					post_receive(link, wc.wr_id);
					return link;
				}
				link_end(link);
			}
			if (link->id && link->dead)
				link_free(link);
		}
	}
	return NULL;
}

unsigned int links_open(bool (*refuses)(void))
{
	union ip_address ip = rig_ip(AF_INET, 0);

	refuses_request = refuses;
	stop_fd = eventfd(0, EFD_CLOEXEC);
	events = rdma_create_event_channel();
	fuzz_check(stop_fd >= 0 && events &&
			   !rdma_create_id(events, &listener, NULL,
					   RDMA_PS_TCP) &&
			   !rdma_bind_addr(listener, &ip.sa) &&
			   !rdma_listen(listener, LINKS),
		   "cannot listen: %m");
	pd = ibv_alloc_pd(listener->verbs);
	completions = ibv_create_comp_channel(listener->verbs);
	if (pd)
		mr = ibv_reg_mr(pd, &memory, sizeof(memory),
				IBV_ACCESS_LOCAL_WRITE);
	fuzz_check(mr && completions, "cannot set the target up: %m");
	return ntohs(rdma_get_src_port(listener));
}

void links_stop(void)
{
	eventfd_write(stop_fd, 1);
}

void links_close(void)
{
	for (struct link *link = memory.links; link < end; link++)
		if (link->id)
			link_free(link);
	rdma_destroy_id(listener);
	ibv_dereg_mr(mr);
	ibv_destroy_comp_channel(completions);
	ibv_dealloc_pd(pd);
	rdma_destroy_event_channel(events);
	close(stop_fd);
}

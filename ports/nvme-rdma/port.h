/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the edited driver calls. The port's files are included at the end of the
 * driver's rdma.c, so that they can use its structs and static functions.
 */
#ifndef NVME_RDMA_PORT_H
#define NVME_RDMA_PORT_H

/* port-device.c */
static struct rdmareg_client nvme_rdma_client;
static struct nvme_rdma_device *
nvme_rdma_get_device(struct nvme_rdma_queue *queue);
static void nvme_rdma_set_device(struct nvme_rdma_ctrl *ctrl,
				 struct nvme_rdma_device *ndev);

/* port-disk.c */
static void nvme_rdma_disk_add(struct blk_mq_hw_ctx *hctx, unsigned int index);
static void nvme_rdma_disk_remove(struct blk_mq_hw_ctx *hctx,
				  unsigned int index);
static void nvme_rdma_move_disks(struct nvme_rdma_ctrl *ctrl,
				 struct nvme_rdma_device *ndev);

/* port-io.c */
static int nvme_rdma_find_or_map(struct nvme_rdma_request *req,
				 struct ib_device *device,
				 struct scatterlist *sgl, int nents,
				 enum dma_data_direction dir);
static int nvme_rdma_use_span(struct nvme_rdma_queue *queue,
			      struct nvme_rdma_request *req,
			      struct nvme_command *cmd);
static int nvme_rdma_post(struct nvme_rdma_queue *queue,
			  struct nvme_rdma_qe *qe, struct ib_send_wr *wr);
static void nvme_rdma_finish(struct nvme_rdma_queue *queue,
			     struct nvme_rdma_request *req, struct ib_wc *wc);
static void nvme_rdma_key_revoked(struct rdmareg_io *io, int error);
static bool nvme_rdma_claim(struct nvme_rdma_queue *queue,
			    struct nvme_rdma_request *req, struct ib_wc *wc);
static void nvme_rdma_report_stray_key(struct nvme_rdma_queue *queue,
				       struct ib_wc *wc);
static void nvme_rdma_release_and_unmap(struct nvme_rdma_request *req,
					struct ib_device *device,
					struct scatterlist *sgl, int nents,
					enum dma_data_direction dir);

/* port-queue.c */
static void nvme_rdma_limit_mr_pages(struct ib_device *device, u32 *pages);
static int nvme_rdma_create_pool(struct nvme_rdma_queue *queue, int pages);
static void nvme_rdma_destroy_pool(struct nvme_rdma_queue *queue);
static void nvme_rdma_fence_io_queues(struct nvme_rdma_ctrl *ctrl);
static int nvme_rdma_poll_if_open(struct nvme_rdma_queue *queue);
static int nvme_rdma_create_queue_noio(struct nvme_rdma_queue *queue);
static int nvme_rdma_setup_ctrl_noio(struct nvme_rdma_ctrl *ctrl, bool new);

static inline void nvme_rdma_log_failure(struct nvme_rdma_ctrl *ctrl,
					 const char *what,
					 const struct rdmareg_error *err)
{
	char text[160];

	dev_err(ctrl->ctrl.device, "cannot %s: %s\n", what,
		rdmareg_error_format(err, text, sizeof(text)));
}

#endif

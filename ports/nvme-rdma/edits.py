# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The changes that put the kernel's NVMe/RDMA host on rdmareg's pools.

Each change hands one job to a function of ours. port.h says which file has it.
"""

from edit import Tree

DIRECTORY = 'drivers/nvme/host'
FILES = ['rdma.c', 'nvme.h', 'fabrics.h']


def include_port(tree: Tree) -> None:
    """Include the port's own code."""
    rdma = tree['rdma.c']
    rdma.prepend('#include "port-types.h"')
    rdma.function('to_rdma_ctrl').precede('#include "port.h"')
    for part in 'device', 'disk', 'io', 'queue':
        rdma.append(f'#include "port-{part}.c"')


def drop_global_rkey(tree: Tree) -> None:
    """Remove register_always and the global rkey."""
    rdma = tree['rdma.c']
    rdma.function('nvme_rdma_find_get_device').delete()
    rdma.whole().remove('register_always', count=3)
    rdma.function('nvme_rdma_map_data').remove('IB_PD_UNSAFE_GLOBAL_RKEY')
    rdma.function('nvme_rdma_map_sg_single').delete()


def own_domain(tree: Tree) -> None:
    """Give each controller a domain, which it keeps while it reconnects."""
    rdma = tree['rdma.c']
    rdma.struct('nvme_rdma_device').insert_last(
        'struct rdmareg_domain *domain;\n\tstruct nvme_rdma_ctrl *ctrl;')
    rdma.function('nvme_rdma_free_dev').replace(
        'ib_dealloc_pd', 'rdmareg_domain_put(ndev->domain);')
    create = rdma.function('nvme_rdma_create_queue_ib')
    create.replace('nvme_rdma_find_get_device', 'queue->device = nvme_rdma_get_device(queue);')
    create.remove(r'dev_err\([^;]*cm_id')
    rdma.function('nvme_rdma_configure_admin_queue').remove(r'ctrl->device\s*=(?!=)')
    rdma.function('nvme_rdma_delete_ctrl').insert_last(
        'nvme_rdma_set_device(to_rdma_ctrl(ctrl), NULL);')
    rdma.function('nvme_rdma_create_ctrl').insert_before(
        'nvme_uninit_ctrl', 'nvme_rdma_set_device(ctrl, NULL);')


def become_client(tree: Tree) -> None:
    """Learn of a device's removal as a client of rdmareg."""
    rdma = tree['rdma.c']
    rdma.function('nvme_rdma_remove_one').delete()
    rdma.initializer('nvme_rdma_ib_client').delete()
    rdma.whole().substitute(r'ib_(register|unregister)_client\(&nvme_rdma_ib_client',
                            r'rdmareg_client_\1(&nvme_rdma_client', count=None)
    # A queue that is still resolving its address has no domain, and gets only this event.
    rdma.function('nvme_rdma_cm_handler').substitute(
        r'RDMA_CM_EVENT_DEVICE_REMOVAL\s*:', r'\g<0>\n\t\tcm_error = -ENODEV;')


def use_pool(tree: Tree) -> None:
    """Give each queue a pool in place of its list of MRs."""
    rdma = tree['rdma.c']
    rdma.struct('nvme_rdma_queue').insert_last(
        'struct rdmareg_pool *pool;\n\tenum nvme_rdma_phase phase;')
    rdma.function('nvme_rdma_get_max_fr_pages').insert_before(
        'return', 'nvme_rdma_limit_mr_pages(ibdev, &max_page_list_len);')
    rdma.function('nvme_rdma_create_queue_ib').replace(
        r'ib_mr_pool_init\([^;]*\brdma_mrs', 'ret = nvme_rdma_create_pool(queue, pages_per_mr);')
    for name in 'nvme_rdma_create_queue_ib', 'nvme_rdma_destroy_queue_ib':
        rdma.function(name).replace(
            r'ib_mr_pool_destroy\([^;]*\brdma_mrs', 'nvme_rdma_destroy_pool(queue);')


def map_from_pool(tree: Tree) -> None:
    """Take each request's key from a span or from the pool."""
    rdma = tree['rdma.c']
    rdma.struct('nvme_rdma_request').insert_last(
        'struct rdmareg_io io;\n\tstruct rdmareg_key key;\n\tbool in_span;')
    rdma.function('nvme_rdma_init_request').insert_before(
        r'req->queue\s*=(?!=)', 'req->io.done = nvme_rdma_key_revoked;')
    rdma.function('nvme_rdma_dma_map_req').substitute(
        r'ib_dma_map_sg\((?=[^;]*\bdata_sgl)', 'nvme_rdma_find_or_map(req, ')
    rdma.function('nvme_rdma_dma_unmap_req').substitute(
        r'ib_dma_unmap_sg\((?=[^;]*\bdata_sgl)', 'nvme_rdma_release_and_unmap(req, ')
    rdma.function('nvme_rdma_map_data').insert_before(
        'use_sig_mr', 'if (req->in_span)\n\t\treturn nvme_rdma_use_span(queue, req, c);')
    rdma.function('nvme_rdma_map_sg_fr').declare_only()
    rdma.function('nvme_rdma_memreg_done').delete()
    rdma.function('nvme_rdma_post_send').substitute(
        r'ib_post_send\([^;]*\)', 'nvme_rdma_post(queue, qe, first)')


def finish_in_pool(tree: Tree) -> None:
    """Let the pool invalidate each key that is not a T10-PI key."""
    rdma = tree['rdma.c']
    answer = rdma.function('nvme_rdma_process_nvme_rsp')
    receive = rdma.function('nvme_rdma_recv_done')
    stray = 'nvme_rdma_report_stray_key(queue, wc);'
    answer.insert_before('nvme_rdma_error_recovery', stray, count=None)
    receive.insert_before('nvme_rdma_error_recovery|nvme_complete_async_event', stray, count=None)
    answer.insert_before(
        'IB_WC_WITH_INVALIDATE',
        'if (!req->mr) {\n\t\tnvme_rdma_finish(queue, req, wc);\n\t\treturn;\n\t}')


def one_answer(tree: Tree) -> None:
    """Take only one answer for a request, and none before it is sent."""
    rdma = tree['rdma.c']
    rdma.struct('nvme_rdma_request').insert_last('unsigned int awaits_answer;')
    rdma.function('nvme_rdma_process_nvme_rsp').insert_before(
        r'req->status\s*=(?!=)', 'if (!nvme_rdma_claim(queue, req, wc))\n\t\treturn;')
    rdma.function('nvme_rdma_complete_rq').insert_before(
        'nvme_rdma_unmap_data', 'WRITE_ONCE(req->awaits_answer, false);')


def fence_before_cancel(tree: Tree) -> None:
    """Stop and fence every allocated queue, whether it is live or not."""
    rdma = tree['rdma.c']
    rdma.function('nvme_rdma_stop_queue').declare_only()
    rdma.function('nvme_rdma_start_queue').substitute(
        '__nvme_rdma_stop_queue', 'nvme_rdma_stop_queue')
    rdma.function('nvme_rdma_free_queue').insert_before(
        'NVME_RDMA_Q_ALLOCATED', 'nvme_rdma_stop_queue(queue);')
    rdma.function('nvme_rdma_poll').replace(
        'ib_process_cq_direct', 'return nvme_rdma_poll_if_open(queue);')


def fence_together(tree: Tree) -> None:
    """Fence a controller's I/O queues with one grace period."""
    rdma = tree['rdma.c']
    for name, call in (('nvme_rdma_stop_io_queues', 'nvme_rdma_stop_queue'),
                       ('nvme_rdma_start_io_queues', 'nvme_rdma_stop_queue'),
                       ('nvme_rdma_alloc_io_queues', 'nvme_rdma_free_queue')):
        rdma.function(name).insert_before(
            rf'for\s*\([^{{}}()]*\)\s*\{{?\s*{call}', 'nvme_rdma_fence_io_queues(ctrl);')


def recover_without_io(tree: Tree) -> None:
    """Keep reclaim from writing to a disk while that disk reconnects."""
    rdma = tree['rdma.c']
    for name in 'nvme_rdma_reconnect_ctrl_work', 'nvme_rdma_reset_ctrl_work':
        rdma.function(name).substitute('nvme_rdma_setup_ctrl', 'nvme_rdma_setup_ctrl_noio')
    rdma.function('nvme_rdma_addr_resolved').substitute(
        'nvme_rdma_create_queue_ib', 'nvme_rdma_create_queue_noio')


def publish_disks(tree: Tree) -> None:
    """Give each disk an attach point."""
    rdma = tree['rdma.c']
    rdma.function('nvme_rdma_init_hctx').insert_before(
        'return', 'nvme_rdma_disk_add(hctx, hctx_idx);')
    operations = rdma.initializer('nvme_rdma_mq_ops')
    operations.substitute(r'\.init_hctx', '.exit_hctx = nvme_rdma_disk_remove,\n\t.init_hctx')


CHANGES = [include_port, own_domain, drop_global_rkey, become_client, use_pool, map_from_pool,
           finish_in_pool, one_answer, fence_before_cancel, fence_together, recover_without_io,
           publish_disks]

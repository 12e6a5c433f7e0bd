/* Follows graphs for checks/order/graph_order.h. Their kernels take the path of any launch. */
#pragma once

struct vgpu_hooks;
/* Fills in the hooks that concern nodes. */
void graphs_set_virtual_hooks(struct vgpu_hooks *hooks);

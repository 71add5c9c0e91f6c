# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Sphinx's configuration. "make html" names the kernel-doc script."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "sphinx"))

project = "rdmareg"
needs_sphinx = "5.3"
extensions = ["api_links", "kernel_doc", "ratio_plot"]
exclude_patterns = ["man", "sphinx"]

primary_domain = "c"
c_id_attributes = ["__user"]
highlight_language = "none"
# It would turn --option into a dash.
smartquotes = False

api_kernel_pages = ["api/driver", "driver-api", "internals", "porting"]

html_theme = "alabaster"
html_theme_options = {
    "description": "Memory keys and address handles for RDMA",
    "font_family": "sans-serif",
    "font_size": "15px",
    "page_width": "1180px",
    "sidebar_width": "260px",
    "show_powered_by": False,
}
html_title = project
html_sidebars = {"**": ["about.html", "searchbox.html", "navigation.html"]}
html_static_path = ["sphinx/custom.css"]
html_copy_source = False
html_show_copyright = False

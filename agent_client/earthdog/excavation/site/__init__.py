"""Real sites: surveys and designs, planning their digs, and driving a machine on one."""

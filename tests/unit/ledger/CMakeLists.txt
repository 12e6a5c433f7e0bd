# rig.c stands in for the collector.
cuwhy_unit_tests(ledger -Wl,--wrap=channel_epoch,--wrap=channel_send_finding,--wrap=channel_withdraw)

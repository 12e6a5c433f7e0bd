/* What a launch or a library call touches on a card when nothing is wrong, placed side by side. The
 * framework's and the driver's own code run in between, so each page of ours costs a miss. A name that
 * no longer exists does no harm. */
SECTIONS {
  .text.launch : ALIGN(4096) {
    *(
      .text.cuLaunchKernel .text.cuLaunchKernelEx .text.on_cuLaunchKernel
      .text.on_cuLaunchKernelEx .text.read_attributes* .text.read_given* .text.intercept_begin
      .text.intercept_end .text.intercept_epoch .text.backend_start .text.rehearsal_skips
      .text.call_enter .text.call_leave .text.call_stream .text.pin_begin .text.pin_end
      .text.host_race_call_begins .text.host_race_call_ends .text.settings_get
      .text.channel_count_many .text.channel_clock .text.connection_get .text.launch_submit
      .text.launch_forward .text.launch_run_goes_on .text.is_only_counted .text.count_launch
      .text.kernel_find .text.known_kernel* .text.kernel_runs_unchecked
      .text.breadcrumbs_before_launch .text.breadcrumbs_after_launch .text.make_room*
      .text.order_has_ended .text.host_has_seen .text.clock_get .text.pointer_words_from_list
      .text.add_slot* .text.lock_take .text.lock_release .text.map_get .text.map_put
      .text.find_slot* .text.hash_integer .text.site_in_python .text.site_in_python_through
      .text.site_python_prepare .text.site_python_digest
      .text.python_key* .text.this_thread* .text.python_first_frame .text.python_frames_digest
      .text.note_usage .text.cuDevicePrimaryCtxGetState
      .text.cuCtxGetCurrent .text.cuKernelGetAttribute .text.cuKernelGetFunction
      .text.on_cuDevicePrimaryCtxGetState .text.on_cuCtxGetCurrent .text.on_cuKernelGetAttribute
      .text.on_cuKernelGetFunction .text.kernel_add_alias .text.relay_handle .text.relay_read
      .text.relay_call .text.relay_return_address .text.library_dispatch .text.library_caller_at
      .text.library_signature_of .text.library_forward .text.library_forward_to .text.begin
      .text.describe .text.library_find .text.library_check_types .text.library_require_range
      .text.library_apply_set_stream .text.library_name_of .text.library_array
      .text.library_vector .text.library_matrix .text.library_scalar .text.library_work_check
      .text.library_work_submit .text.library_check_operand .text.check_on_device
      .text.library_check_overlaps
      .text.library_operand_extent .text.allocation_at .text.allocation_or_block_at
    )
  }
} INSERT BEFORE .text;

SECTIONS {
  .bss.launch : ALIGN(4096) {
    *(
      .bss.locks .bss.epoch .bss.pins .bss.has_retired .bss.has_started .bss.backend .bss.settings
      .bss.is_read.* .bss.portable_kernels .bss.functions .bss.origins .bss.lines
      .bss.report_usage .bss.is_followed .bss.python .bss.layout .bss.generation .bss.lent
      .bss.stock .bss.stock_count .bss.own_callers .bss.current .bss.changes .bss.has_had_blocks
    )
  }
} INSERT BEFORE .bss;

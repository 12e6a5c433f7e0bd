/* What a launch or a library call touches on a card when nothing is wrong, placed side by side. The
 * framework's and the driver's own code run in between, so each page of ours costs a miss. A name that
 * no longer exists does no harm. */
SECTIONS {
  .text.launch : ALIGN(4096) {
    /* Every launch, and those in a run. */
    *(.text.cuLaunchKernel .text.on_cuLaunchKernel .text.launch_submit .text.launch_run_continue
      .text.add_to_run* .text.pin_begin .text.pin_end .text.kernel_find .text.site_in_python
      .text.site_in_python_through .text.site_python_prepare .text.site_python_interpreter
      .text.site_python_digest .text.python_key* .text.python_first_frame .text.python_frames_digest
      .text.breadcrumbs_before_launch .text.lock_take .text.lock_release .text.launch_forward
      .text.origins_find .text.breadcrumbs_after_launch .text.pointer_words_from_list
      .text.channel_count_many .text.connection_get .text.settings_get .text.channel_clock
      .text.order_has_ended .text.host_has_seen .text.clock_get .text.cuLaunchKernelEx
      .text.on_cuLaunchKernelEx .text.read_attributes* .text.read_given*)
    *breadcrumbs.c.o(.text.watch* .text.make_room*)
    /* What frameworks and libraries ask on the way. */
    *(.text.cuDevicePrimaryCtxGetState .text.on_cuDevicePrimaryCtxGetState .text.cuCtxGetCurrent
      .text.on_cuCtxGetCurrent .text.cuKernelGetAttribute .text.on_cuKernelGetAttribute
      .text.cuKernelGetFunction .text.on_cuKernelGetFunction .text.kernel_add_alias .text.note_usage
      .text.map_get .text.map_put .text.find_slot* .text.hash_integer)
    /* A launch from Python, and a pool's new array. */
    *(.text.call_with_* .text.call_instance .text.send_arguments* .text.python_arguments_send
      .text.python_array_read .text.read_fields* .text.write_words* .text.read_axes*
      .text.cuwhy_next_launch .text.cuPointerGetAttribute .text.on_cuPointerGetAttribute
      .text.cuFuncSetBlockShape .text.on_cuFuncSetBlockShape .text.staged* .text.cuCtxGetDevice
      .text.on_cuCtxGetDevice .text.cuwhy_pool_allocate .text.cuwhy_pool_free)
    *python/arguments.c.o(.text.make_room*)
    *pools.c.o(.text.allocate .text.release .text.ignore .text.find_argument*)
    /* A repeat. */
    *(.text.intercept_begin .text.backend_start .text.host_race_call_begins .text.call_enter
      .text.launch_alone* .text.context_current .text.stream_is_capturing
      .text.launch_is_only_counted .text.stream_identify_known .text.identify* .text.site_here
      .text.peek_stack_top .text.stack_shape_digest .text.notes_take_launch .text.launch_recall
      .text.launch_hash_arguments .text.launch_note_argument_count .text.allocation_version
      .text.launch_has_arguments_of .text.work_fill_for_launch .text.allocation_last_serial
      .text.card_launch .text.inquiry_begin .text.make_launch* .text.checked_launch_choose
      .text.checked_kernel_ready .text.kernel_attribute_changes .text.checked_parameters_repeat
      .text.fault_reports_expect .text.launch_release .text.launch_retain
      .text.allocation_note_unseen_writes .text.stacks_note_launch .text.deposits_set_pending
      .text.stream_may_be_captured .text.probe_note_recovery .text.failure_note_launch
      .text.call_note_work .text.order_submit .text.questions_note_work .text.timeline_of
      .text.timeline_can_share_step .text.note_launch* .text.timeline_note_launch
      .text.pointer_words_from_launch .text.launch_keep .text.intercept_end .text.work_collect
      .text.fault_reports_take .text.launch_runs_end .text.call_leave .text.host_race_call_ends
      .text.stream_find .text.handle_find)
    *launch.c.o(.text.submit)
    /* Any other launch. */
    *(.text.launch_create .text.heap_resize .text.launch_unpack_note .text.notes_type
      .text.call_site .text.site_framework .text.call_is_from_runtime .text.runtime_call_name
      .text.runtime_made_call .text.launch_read_arguments .text.launch_find_pointers
      .text.launch_argument .text.launch_slot_value .text.allocation_place_of .text.mark_used*
      .text.check_arguments* .text.arguments_check .text.traits_of .text.launch_confirm_pointers
      .text.choose_anew* .text.check_prove .text.shape_describe .text.name_map_get .text.find_name*
      .text.hash_bytes .text.check_prover_pointers .text.check_prover_maps .text.order_wants_spans
      .text.checked_parameters_make .text.check_fill_parameter .text.find_place
      .text.range_at_or_before)
    *launch.c.o(.text.allocate) *checked_launch.c.o(.text.covers*)
    *checked_parameters.c.o(.text.fill)
    /* A library's call. */
    *(.text.relay_handle .text.library_dispatch .text.relay_return_address .text.library_caller_at
      .text.library_signature_of .text.relay_read .text.library_find .text.library_check_types
      .text.library_apply_set_stream .text.library_forward .text.library_forward_to .text.relay_call
      .text.library_name_of .text.library_array .text.library_vector .text.library_matrix
      .text.library_scalar .text.library_require_range .text.describe_gemm .text.cublas_matrix
      .text.cublas_skip_if .text.add_matrix* .text.library_work_check .text.library_check_operand
      .text.check_on_host .text.check_on_device .text.library_operand_extent .text.allocation_at
      .text.allocation_or_block_at .text.library_check_overlaps .text.library_work_submit
      .text.library_work_takes_turns .text.sound_calls_*)
    *dispatch.c.o(.text.begin .text.find_object .text.describe) *products.c.o(.text.describe_product)
  }
} INSERT BEFORE .text;

SECTIONS {
  .bss.launch : ALIGN(4096) {
    *(
      .bss.lock_holders .bss.lock_has_sleepers .bss.run_epoch .bss.epoch .bss.pins .bss.has_retired
      .bss.has_started .bss.backend .bss.settings .bss.is_read.* .bss.current .bss.python
      .bss.layout .bss.generation .bss.lent .bss.latest .bss.capture_count .bss.last_serial
      .bss.written_unseen_serial .bss.attribute_changes .bss.first_result .bss.context_count
      .bss.is_turn_taken .bss.launch_count .bss.latest_timeline .bss.pending_kinds .bss.owners.*
      .bss.holders .bss.origins .bss.lines .bss.report_usage .bss.is_followed .bss.stock
      .bss.stock_count .bss.own_callers .bss.changes .bss.python_api .bss.class_launcher
    )
  }
} INSERT BEFORE .bss;

#include "report/resolve.h"

#include "base/heap.h"
#include "report/cython.h"
#include "report/embedded.h"
#include "report/paths.h"
#include "report/thrust.h"

#include <string.h>

typedef VECTOR(struct report_frame) frame_vector;

static void add_frame(struct report *report, struct arena *arena, frame_vector *stack,
                      struct report_frame frame, bool foreign) {
    if (!frame.file || !*frame.file || !frame.line) {
        foreign |= frame.file && frame_find_owner(&frame) == FRAME_FOREIGN;
        frame.file = NULL;
        frame.line = 0;
    }
    cython_find_line(&report->sources, arena, &frame);
    frame.owner = frame_find_owner(&frame);
    /* The process calls every installed package foreign, though one may be all the user has. */
    if (foreign && frame.owner != FRAME_INSTALLED)
        frame.owner = FRAME_FOREIGN;
    if (frame.file)
        frame.file = path_for_display(path_join(arena, NULL, frame.file));
    frame.function = arena_string(arena, frame.function);
    VECTOR_PUSH(stack, frame);
}

static void add_native_frames(struct report *report, struct arena *arena, frame_vector *stack,
                              const struct site_frame *native) {
    if (!native->file)
        return;
    const struct symbols_answer *answer =
        symbols_find(&report->symbols, native->file, native->address);
    for (size_t i = 0; i < answer->count; i++) {
        struct report_frame frame = answer->frames[i];
        if (!frame.function)
            frame.function = native->function;
        add_frame(report, arena, stack, frame, native->foreign);
    }
}

/* Whether `function`, as "maths::scale<float>", is the kernel that nvcc's `stub` launches. Stubs
 * are named __device_stub__Z5scalePf or __wrapper__device_stub_scale<float>. */
static bool is_kernel_of_stub(const char *function, const char *stub) {
    size_t end = strcspn(function, "<"), start = end;
    while (start && function[start - 1] != ':')
        start--;
    int length = (int)(end - start);
    struct text mangled = {0}, wrapped = {0};
    text_format(&mangled, "%d%.*s", length, length, function + start);
    text_format(&wrapped, "__wrapper__device_stub_%.*s<", length, function + start);
    bool same = strstr(stub, mangled.bytes) || strstr(stub, wrapped.bytes);
    text_free(&mangled);
    text_free(&wrapped);
    return same;
}

/* For each kernel nvcc makes a host function with the kernel's name and line. The launch is in its
 * caller. */
static void disown_launch_stubs(frame_vector *stack) {
    for (size_t i = 0; i + 1 < stack->count; i++) {
        const char *stub = stack->items[i].function;
        if (!stub || !strstr(stub, "__device_stub_"))
            continue;
        struct report_frame *caller = &stack->items[i + 1];
        stack->items[i].owner = FRAME_FOREIGN;
        if (caller->function && is_kernel_of_stub(caller->function, stub))
            caller->owner = FRAME_FOREIGN;
    }
}

/* A line beats a bare function, and a function beats a bare object. */
static int merit(const struct report_frame *frame) {
    if (frame->owner == FRAME_FOREIGN)
        return 0;
    int detail = frame->line ? 2 : frame->function ? 1 : 0;
    return detail * (FRAME_USER + 1) + (int)frame->owner;
}

struct report_location resolve_site(struct report *report, struct arena *arena,
                                    const struct site *site) {
    frame_vector stack = {0};
    for (uint32_t i = 0; i < site->frame_count; i++) {
        const struct site_frame *raw = &site->frames[i];
        struct report_frame frame = {
            .file = raw->file, .function = raw->function, .line = raw->line};
        if (raw->native)
            add_native_frames(report, arena, &stack, raw);
        else
            add_frame(report, arena, &stack, frame, raw->foreign);
    }
    disown_launch_stubs(&stack);

    struct report_location location = {.stack_depth = stack.count};
    if (stack.count)
        location.stack = arena_copy(arena, stack.items, stack.count * sizeof *stack.items);
    for (size_t i = 0; i < stack.count; i++)
        if (merit(&stack.items[i]) > merit(&location.place))
            location.place = stack.items[i];
    VECTOR_FREE(&stack);
    return location;
}

const char *resolve_source(struct report *report, struct arena *arena,
                           const struct report_frame *place) {
    enum { MOST_LINES_ABOVE = 10 };
    const char *line = sources_line(&report->sources, place->file, place->line);
    if (!line)
        return secrets_mask(&report->secrets, arena, place->quote);
    struct text above = {0};
    uint32_t first = place->line > MOST_LINES_ABOVE ? place->line - MOST_LINES_ABOVE : 1;
    for (uint32_t number = first; number < place->line; number++)
        text_format(&above, "%s\n", sources_line(&report->sources, place->file, number));
    line = secrets_mask_line(&report->secrets, arena, text_string(&above), line);
    text_free(&above);
    return line;
}

struct place_resolver {
    const struct secrets *secrets;
    struct report_finding *result;
    const struct report_location *places; /* All of them, also those with no role. */
    size_t place_count;
};

static bool is_destructor(const struct report_frame *frame) {
    return frame->function && (frame->function[0] == '~' || strstr(frame->function, "::~"));
}

/* A destructor's line does not say which object ended, and two places in one helper differ only in
 * who called it. */
static const struct report_frame *distinguishing_caller(const struct place_resolver *resolver,
                                                        const struct report_location *location) {
    const struct report_frame *caller, *other_caller;
    if (!report_find_callers(location, &caller, 1))
        return NULL;
    if (is_destructor(&location->place))
        return caller;
    for (size_t i = 0; i < resolver->place_count; i++) {
        const struct report_location *other = &resolver->places[i];
        if (frame_is_same_line(&other->place, &location->place) &&
            report_find_callers(other, &other_caller, 1) &&
            !frame_is_same_line(caller, other_caller))
            return caller;
    }
    return NULL;
}

static void describe_place(const struct place_resolver *resolver, struct text *text, size_t index) {
    static const struct report_location unknown;
    const struct report_location *location =
        index < resolver->place_count ? &resolver->places[index] : &unknown;
    const struct report_location *main = report_main_location(resolver->result);
    const struct report_frame *heading = main ? &main->place : NULL;
    const struct report_frame *caller = distinguishing_caller(resolver, location);
    frame_describe_under(text, &location->place, heading);
    if (caller) {
        text_add(text, " (called from ");
        frame_describe_under(text, caller, heading);
        text_add(text, ")");
    }
}

static const char *replace_markers(const struct place_resolver *resolver, const char *string) {
    if (!string)
        return NULL;
    struct text text = {0};
    while (*string) {
        char *end = NULL;
        size_t index = *string == FINDING_MARKER_START ? strtoul(string + 1, &end, 10) : 0;
        if (end && *end == FINDING_MARKER_END) {
            describe_place(resolver, &text, index);
            string = end + 1;
        } else {
            text_add_bytes(&text, string++, 1);
        }
    }
    struct arena *arena = &resolver->result->arena;
    const char *replaced = arena_string(arena, text_string(&text));
    text_free(&text);
    return secrets_mask(resolver->secrets, arena, replaced);
}

/* The user's innermost native frame, if it is nearer to the fault than any that has a line. */
static const struct report_frame *frame_without_lines(const struct report_location *location) {
    if (location->place.object && !location->place.line)
        return &location->place;
    for (size_t i = 0; i < location->stack_depth; i++) {
        const struct report_frame *frame = &location->stack[i];
        if (frame->owner == FRAME_USER && (frame->line || frame->function))
            return frame->object && !frame->line ? frame : NULL;
    }
    return NULL;
}

static void note_missing_debug_info(struct report_finding *finding) {
    for (size_t i = 0; i < finding->location_count; i++) {
        const struct report_frame *frame = frame_without_lines(&finding->locations[i]);
        if (!frame)
            continue;
        struct text note = {0};
        frame_describe(&note, frame);
        text_format(&note, " has no debug info; build it with -g%s to see the line",
                    frame->function ? "" : ", and do not strip it,");
        VECTOR_PUSH(&finding->notes, arena_string(&finding->arena, note.bytes));
        text_free(&note);
        return;
    }
}

/* With no line to go by, calls from different addresses are still different faults. */
static void add_vague_identity(struct text *identity, const struct finding *finding) {
    text_format(identity, "\n%s", finding->kernel ? finding->kernel : "");
    const struct site *site = finding->places.count ? &finding->places.items[0].site : NULL;
    for (uint32_t i = 0; site && i < site->frame_count; i++)
        text_format(identity, " %llx:%u", (unsigned long long)site->frames[i].address,
                    site->frames[i].line);
}

static uint64_t take_fingerprint(const struct finding *raw, const struct report_finding *finding) {
    struct text identity = {0};
    const struct report_location *main = report_main_location(finding);
    const char *fallback = main ? "" : finding->title;
    text_format(&identity, "%s\n%s\n", finding_kind_name(raw->kind),
                raw->key ? raw->key : fallback);
    if (main)
        frame_describe(&identity, &main->place);
    if (main && (!main->place.line || main != finding->locations))
        add_vague_identity(&identity, raw);
    uint64_t fingerprint = hash_bytes(identity.bytes, identity.length, 0);
    text_free(&identity);
    return fingerprint;
}

static bool repeats_a_line(const struct report_location *places, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (places[i].role && frame_is_same_line(&places[index].place, &places[i].place))
            return true;
    return false;
}

/* Only a few places are shown, so each line comes once before any comes again. */
static void choose_locations(struct report_finding *result, const struct report_location *places,
                             size_t count) {
    for (int repeated = 0; repeated < 2; repeated++)
        for (size_t i = 0; i < count && result->location_count < REPORT_MOST_LOCATIONS; i++)
            if (places[i].role && repeats_a_line(places, i) == repeated)
                result->locations[result->location_count++] = places[i];
}

static void mask_frame(const struct secrets *secrets, struct arena *arena,
                       struct report_frame *frame) {
    frame->file = secrets_mask_name(secrets, arena, frame->file);
    frame->function = secrets_mask_name(secrets, arena, frame->function);
    frame->object = secrets_mask_name(secrets, arena, frame->object);
}

/* This comes last, since source lines, the fingerprint and suppressions need the true names. */
static void mask_names(const struct secrets *secrets, struct report_finding *finding) {
    struct arena *arena = &finding->arena;
    finding->kernel = secrets_mask_name(secrets, arena, finding->kernel);
    finding->picture.array = secrets_mask_name(secrets, arena, finding->picture.array);
    for (struct finding_mark *mark = finding->picture.marks;
         mark < finding->picture.marks + finding->picture.mark_count; mark++)
        mark->text = secrets_mask_name(secrets, arena, mark->text);
    for (size_t i = 0; i < finding->notes.count; i++)
        finding->notes.items[i] = secrets_mask_name(secrets, arena, finding->notes.items[i]);
    for (size_t i = 0; i < finding->trail.count; i++) {
        struct report_step *step = &finding->trail.items[i];
        step->text = secrets_mask_name(secrets, arena, step->text);
        mask_frame(secrets, arena, &step->place);
    }
    for (size_t i = 0; i < finding->location_count; i++) {
        struct report_location *location = &finding->locations[i];
        mask_frame(secrets, arena, &location->place);
        for (size_t depth = 0; depth < location->stack_depth; depth++)
            mask_frame(secrets, arena, &location->stack[depth]);
    }
}

static struct report_step resolve_step(const struct place_resolver *resolver,
                                       const struct finding_step *step) {
    struct report_step resolved = {.text = replace_markers(resolver, step->text)};
    if ((size_t)step->place < resolver->place_count) {
        resolved.place = resolver->places[step->place].place;
        resolved.source = resolver->places[step->place].source;
    }
    return resolved;
}

struct report_finding *resolve_finding(struct report *report, const struct finding *finding) {
    struct report_finding *result = HEAP_NEW(struct report_finding);
    struct arena *arena = &result->arena;
    bool about_cuwhy =
        finding->kind == FINDING_UNSUPPORTED || finding->kind == FINDING_INTERNAL_ERROR;
    result->kind = finding->kind;
    result->severity = about_cuwhy ? FINDING_WARNING : finding->severity;
    result->count = finding->count ? finding->count : 1;
    result->kernel = arena_string(arena, finding->kernel);
    result->key = arena_string(arena, finding->key);
    result->stops_program = finding->stops_program;
    result->picture = finding->picture;
    result->picture.array = arena_string(arena, finding->picture.array);
    result->picture.hole.cells = arena_string(arena, finding->picture.hole.cells);

    struct report_location *places =
        ARENA_ARRAY(arena, struct report_location, finding->places.count);
    for (size_t i = 0; i < finding->places.count; i++) {
        places[i] = resolve_site(report, arena, &finding->places.items[i].site);
        places[i].role = arena_string(arena, finding->places.items[i].role);
    }
    embedded_find_strings(&report->sources, places, finding->places.count);
    for (size_t i = 0; i < finding->places.count; i++)
        places[i].source = resolve_source(report, arena, &places[i].place);
    choose_locations(result, places, finding->places.count);

    struct place_resolver resolver = {&report->secrets, result, places, finding->places.count};
    result->title = replace_markers(&resolver, finding->title ? finding->title : "");
    result->fix = replace_markers(&resolver, finding->fix);
    for (size_t i = 0; i < finding->notes.count; i++)
        VECTOR_PUSH(&result->notes, replace_markers(&resolver, finding->notes.items[i]));
    for (size_t i = 0; i < finding->trail.count; i++)
        VECTOR_PUSH(&result->trail, resolve_step(&resolver, &finding->trail.items[i]));
    for (uint32_t i = 0; i < finding->picture.mark_count; i++)
        result->picture.marks[i].text = replace_markers(&resolver, finding->picture.marks[i].text);
    thrust_explain(result);
    note_missing_debug_info(result);
    result->fingerprint = take_fingerprint(finding, result);
    report_add_own_subject(result);
    mask_names(&report->secrets, result);
    return result;
}

#include "ir/refs.h"

#include <inttypes.h>

static const char *const atomic_names[TS_ATOMIC_COUNT] = {
    [TS_ATOMIC_ADD] = "add",
    [TS_ATOMIC_AND] = "and",
    [TS_ATOMIC_OR] = "or",
    [TS_ATOMIC_XOR] = "xor",
    [TS_ATOMIC_MIN] = "min",
    [TS_ATOMIC_MAX] = "max",
    [TS_ATOMIC_UMIN] = "umin",
    [TS_ATOMIC_UMAX] = "umax",
    [TS_ATOMIC_MIN_BY_SIGN] = "min_by_sign",
    [TS_ATOMIC_MAX_BY_SIGN] = "max_by_sign",
    [TS_ATOMIC_EXCHANGE] = "exchange",
    [TS_ATOMIC_CAS] = "cas",
};

const char *ts_promise_name(TsPromiseKind kind) {
    static const char *const names[] = {
        [TS_MAX_CONSTANCY] = "max_constancy",     [TS_MAX_CONTIGUOUS] = "max_contiguous",
        [TS_MULTIPLE_OF] = "multiple_of",         [TS_SPECIALISED] = "specialised",
        [TS_DESCRIPTOR_MADE] = "descriptor_made", [TS_DESCRIPTOR_USED] = "descriptor_used",
    };
    return names[kind];
}

static void print_type(TsText *text, const TsType *type) {
    ts_text_add(text, "%s", ts_scalars[type->scalar].name);
    for (int i = 0; i < type->rank; i++)
        ts_text_add(text, "%s%d%s", i ? ", " : "[", type->dims[i], i + 1 == type->rank ? "]" : "");
}

static void print_attributes(TsText *text, const TsInstruction *instruction, const TsType *result) {
    switch (instruction->op) {
    case TS_OP_CONSTANT:
        if (ts_is_float(result->scalar)) {
            ts_text_add(text, " %g", ts_float_value(result->scalar, (uint64_t)instruction->value));
            break;
        } // fall through
    case TS_OP_IOTA:
    case TS_OP_ENTER:
    case TS_OP_TURN:
    case TS_OP_OFFSET: ts_text_add(text, " %" PRId64, instruction->value); break;
    case TS_OP_TRANSPOSE:
        for (int i = 0; i < result->rank; i++)
            ts_text_add(text, " %d", instruction->order[i]);
        break;
    case TS_OP_SLICE:
        ts_text_add(text, " axis %d from %d by %d", instruction->axis, instruction->start,
                    instruction->step);
        break;
    case TS_OP_REDUCE:
    case TS_OP_SCAN:
        ts_text_add(text, " %s axis %d", ts_ops[instruction->combine].name, instruction->axis);
        break;
    case TS_OP_PROGRAM_ID:
    case TS_OP_NUM_PROGRAMS:
    case TS_OP_CONCAT:
    case TS_OP_REDUCED:
    case TS_OP_GATHER: ts_text_add(text, " axis %d", instruction->axis); break;
    case TS_OP_FCONVERT:
        ts_text_add(text, "%s", instruction->rounding == TS_ROUND_TO_ZERO ? " to_zero" : "");
        break;
    case TS_OP_LIBDEVICE: ts_text_add(text, " %s", instruction->function->symbol); break;
    case TS_OP_ATOMIC: ts_text_add(text, " %s", atomic_names[instruction->access.atomic]); break;
    case TS_OP_PROMISE:
        ts_text_add(text, " %s", ts_promise_name(instruction->promise->kind));
        break;
    case TS_OP_PRINT:
    case TS_OP_ASSERT:
        ts_text_add(text, " ");
        ts_text_add_json(text, instruction->message.text ? instruction->message.text : "");
        break;
    case TS_OP_JUMP:
    case TS_OP_JUMP_UNLESS: ts_text_add(text, " -> %u", instruction->target); break;
    default: break;
    }
}

static void print_areas(TsText *text, const TsRefOperands *refs) {
    const TsPath *paths[] = {&refs->source, &refs->ref, &refs->sent, &refs->semaphore};
    for (size_t i = 0; i < TS_COUNT(paths); i++) {
        if (paths[i]->area) {
            ts_text_add(text, " ");
            ts_text_add_json(text, paths[i]->area->name);
        }
    }
}

static void print_instruction(TsText *text, const TsKernel *kernel,
                              const TsInstruction *instruction) {
    const TsType *result = ts_type_of(kernel, instruction->result);
    for (TsReg reg = instruction->result; reg < instruction->result + instruction->result_count;
         reg++) {
        ts_text_add(text, "%%%u: ", reg);
        print_type(text, ts_type_of(kernel, reg));
        ts_text_add(text, reg + 1 < instruction->result + instruction->result_count ? ", " : " = ");
    }
    ts_text_add(text, "%s", ts_ops[instruction->op].name);
    for (int i = 0; i < instruction->operand_count; i++)
        ts_text_add(text, " %%%u%s", instruction->operands[i],
                    instruction->last_uses >> i & 1 ? "!" : "");
    print_attributes(text, instruction, result);
    if (ts_ops[instruction->op].form == TS_FORM_REF)
        print_areas(text, instruction->refs);
    if (ts_ops[instruction->op].form == TS_FORM_ACCESS && instruction->access.vectors.lanes)
        ts_text_add(text, " (vectors of %d along axis %d)", instruction->access.vectors.lanes,
                    instruction->access.vectors.axis);
    ts_text_add(text, "%s%s%s\n", instruction->is_unused ? " (unused)" : "",
                instruction->polls ? " (polls)" : "",
                instruction->tracks_wraps ? " (tracked)" : "");
}

void ts_print_kernel(TsText *text, const TsKernel *kernel) {
    ts_text_add(text, "kernel ");
    ts_text_add_visible(text, kernel->name, strlen(kernel->name));
    ts_text_add(text, "(");
    for (size_t i = 0; i < kernel->parameters.count; i++) {
        const TsParameter *parameter = &kernel->parameters.items[i];
        ts_text_add(text, "%s%%%u: ", i ? ", " : "", parameter->reg);
        if (parameter->is_buffer)
            ts_text_add(text, "buffer");
        else
            print_type(text, ts_type_of(kernel, parameter->reg));
    }
    ts_text_add(text, ")\n");
    for (size_t at = 0; at < kernel->code.count; at++) {
        ts_text_add(text, "%s%4zu  ", at == kernel->entry ? "each program:\n" : "", at);
        print_instruction(text, kernel, &kernel->code.items[at]);
    }
}

// Generic MLIR text, with no dialect's meaning.
#include "kernels.h"
#include "parse/mlir.h"
#include "trapped.h"

// NULL if it is refused.
static const TsMlirOp *parse(Trapped *parser, const char *text) {
    if (setjmp(parser->trap.jump))
        return NULL;
    return ts_mlir_parse(&parser->arena, text, strlen(text)).root;
}

static void values_types_attributes_and_places_are_kept(void **state) {
    const TsMlirOp *root = parse(
        *state,
        "#here = loc(\"a \\22b\\22.py\":3:4)\n"
        "\"x.root\"() ({\n"
        "  %pair:2 = \"x.make\"() <{n = -5 : i32, on = true, list = array<i32: 1, 2>}>\n"
        "    {odd = #x.y<[a -> b], \">\">} : () -> (i1, tensor<2x4x!tt.ptr<f32>>) loc(#named)\n"
        "  \"x.use\"(%pair#1) : (tensor<2x4x!tt.ptr<f32>>) -> () loc(unknown)\n"
        "}) : () -> ()\n"
        "#named = loc(\"pair\"(#here))\n");
    assert_non_null(root);
    const TsMlirBlock *block = &root->regions.items[0].blocks.items[0];
    const TsMlirOp *make = block->ops.items[0], *use = block->ops.items[1];
    assert_ptr_equal(use->operands.items[0].value, &make->results.items[1]);
    const TsMlirType *type = make->results.items[1].type;
    assert_memory_equal(type->dims.items, ((int64_t[]){2, 4}), 2 * sizeof(int64_t));
    assert_string_equal(type->element->element->name, "f32");
    assert_string_equal(ts_mlir_attribute(make, "n")->text, "-5");
    assert_string_equal(ts_mlir_attribute(make, "on")->text, "1");
    assert_string_equal(ts_mlir_attribute(make, "list")->items.items[1].text, "2");
    assert_int_equal(ts_mlir_attribute(make, "odd")->kind, TS_MLIR_OTHER);
    assert_null(ts_mlir_attribute(make, "absent"));
    assert_string_equal(make->location.file, "a \"b\".py");
    assert_int_equal(make->location.line, 3);
    assert_int_equal(make->location.column, 4);
    assert_null(use->location.file);
}

static void malformed_text_is_refused_with_its_cause(void **state) {
    Trapped *parser = *state;
    static const char *const cases[][2] = {
        {"\"x.root\"() ({ \"x.use\"(%nobody) : (i32) -> () }) : () -> ()", "%nobody"},
        {"\"x.root\"() ({ \"x.jump\"()[^nowhere] : () -> () }) : () -> ()", "^nowhere"},
        {"\n\"x.root\"() ({", "line 2"},
        {"\n\"x.root", "line 2"},
        {"\nmodule {}", "line 2"},
    };
    for (size_t i = 0; i < TS_COUNT(cases); i++) {
        assert_null(parse(parser, cases[i][0]));
        assert_contains(parser->trap.message, cases[i][1]);
    }
}

static void deep_nesting_is_refused(void **state) {
    Trapped *parser = *state;
    static const char level[] = "\"x\"() ({";
    enum { DEPTH = 100000, WIDTH = sizeof level - 1 };
    static char text[DEPTH * WIDTH + 1];
    for (size_t i = 0; i < DEPTH; i++)
        memcpy(text + i * WIDTH, level, WIDTH);
    assert_null(parse(parser, text));
    assert_contains(parser->trap.message, "nest");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(values_types_attributes_and_places_are_kept, open_trapped,
                                        close_trapped),
        cmocka_unit_test_setup_teardown(malformed_text_is_refused_with_its_cause, open_trapped,
                                        close_trapped),
        cmocka_unit_test_setup_teardown(deep_nesting_is_refused, open_trapped, close_trapped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

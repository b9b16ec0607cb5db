#include "array/engine/fusion_design.h"

#include "array/engine/generate.h"

void design_describe(Text *operations, const void *details)
{
    const Fusion *fusion = ((const DesignDetails *)details)->fusion;
    if (fusion->shifted)
        text_append(operations, " roll");
    if (fusion->expression.weight || !fusion->shifted)
        generate_names(operations, &fusion->expression);
    for (int k = 0; k < fusion->feed_count; k++)
        text_format(operations, " %s", reduction_names[fusion->feeds[k].fold.kind]);
}

static void write_place(Text *source, const Design *design, int operand, const char *type)
{
    const Place *place = &design->places[operand];
    text_format(source, "Place<%d, %s, %d, %#llxull, %#llxull, %d, %d, %d, %d, %d>", operand, type,
                place->pace, (unsigned long long)place->moves, (unsigned long long)place->wraps,
                place->unit, place->vector, place->pass, design->lanes, design->steps);
}

static void write_feed(Text *source, const Design *design, int feed, DType element)
{
    text_format(source, "using Feed%d = Feed<%d, %s, ", feed, feed, device_type(element));
    write_accumulator(source, design->folds[feed], element, true);
    text_format(source, ", %s, %d, %d, %d>;\n", device_type(design->folds[feed].result),
                design->feed_passes[feed], design->lanes, design->steps);
}

static void write_ports(Text *source, const Design *design, const Expression *expression)
{
    text_append(source, "using Outputs = Types<");
    for (int k = 0; k < expression->output_count; k++) {
        text_append(source, k ? ",\n    " : "");
        if (k < design->store_count)
            write_place(source, design, k, device_type(expression->output_dtypes[k]));
        else
            text_format(source, "Feed%d", k - design->store_count);
    }
    text_append(source, ">;\nusing Inputs = Types<");
    for (int k = 0; k < expression->input_count; k++) {
        const char *type = stored_type(expression->input_dtypes[k]);
        text_append(source, k ? ",\n    " : "");
        if (design->sources[k] < MAX_ARRAYS)
            write_place(source, design, design->sources[k], type);
        else
            text_format(source, "Folded<Feed%d, %s, %d, %d>", design->sources[k] - MAX_ARRAYS, type,
                        design->lanes, design->steps);
    }
    text_append(source, ">;\n");
}

void design_write(Text *source, const char *name, const void *details)
{
    const Design *design = ((const DesignDetails *)details)->design;
    const Expression *expression = &((const DesignDetails *)details)->fusion->expression;
    text_append(source, design->feed_count ? "#include \"moments.cuh\"\n#include \"row_loop.cuh\"\n"
                                           : "#include \"grid_loop.cuh\"\n");
    generate_map(source, expression);
    for (int k = 0; k < design->feed_count; k++)
        write_feed(source, design, k, expression->output_dtypes[design->store_count + k]);
    write_ports(source, design, expression);
    text_format(source, "using Space = Grid<%s, %d, %d, %d, %d, %d>;\n",
                design->wide ? "uint64" : "uint32", design->rank, design->operand_count,
                design->pace_count, design->shifted, design->ragged);
    if (design->feed_count)
        text_format(source,
                    "using Loop = RowLoop<Outputs, Inputs, Space, Tiling<%d, %d, %d, %d>, %d, %d, "
                    "%d, %d>;\n",
                    design->lanes, design->tiling.across, design->tiling.rows, design->tiling.steps,
                    design->inner, design->steps, design->passes, design->holds);
    else
        text_format(source, "using Loop = GridLoop<Outputs, Inputs, Space, %d, %d, %d>;\n",
                    design->lanes, design->steps, design->stacked);
    text_format(source,
                "extern \"C\" __global__ void __launch_bounds__(block_threads, %d)\n"
                "%s(Loop loop, Map map)\n"
                "{\n"
                "    await_earlier_work();\n"
                "    loop.run(map);\n"
                "}\n",
                design->resident, name);
}

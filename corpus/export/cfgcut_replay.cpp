// Runs restructure_cfg on an interchange file and prints the four counters.
// Build it inside LuisaCompute, linked like the XIR unit tests. Then it is a reducer's test:
//
//     cfgcut reduce capture.xir --test 'cfgcut_replay --fails unstructured'
//
//     cfgcut_replay FILE                  exits with 1 if any counter is not zero
//     cfgcut_replay --fails COUNTER FILE  exits with 0 only if that counter alone is not zero
//
// A file that does not parse or verify gives 2.

#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>

#include <luisa/xir/module.h>
#include <luisa/xir/passes/restructure_cfg.h>
#include <luisa/xir/translators/xir_interchange.h>

using namespace luisa::compute::xir;

int main(int argc, char *argv[]) {
    const bool is_test = argc == 4 && std::string_view{argv[1]} == "--fails";
    if (argc != 2 && !is_test) {
        std::fputs("usage: cfgcut_replay [--fails irreducible|unstructured|invalid|limit] FILE\n", stderr);
        return 2;
    }
    const char *path = argv[argc - 1];
    std::ifstream file{path, std::ios::binary};
    if (!file) {
        std::perror(path);
        return 2;
    }
    const std::string text{std::istreambuf_iterator<char>{file}, {}};
    auto parsed = xir_from_interchange_text({text.data(), text.size()});
    if (!parsed.succeeded()) {
        for (const auto &d : parsed.diagnostics) {
            std::fprintf(stderr, "%s:%zu:%zu: %s\n", path, d.line, d.column, d.message.c_str());
        }
        return 2;
    }
    const auto info = restructure_cfg_pass_run_on_module(parsed.module.get());
    const std::pair<const char *, size_t> counters[] = {
        {"irreducible", info.irreducible_region_count},
        {"unstructured", info.unstructured_branch_count},
        {"invalid", info.invalid_construct_count},
        {"limit", info.iteration_limit_count},
    };
    bool as_expected = true;
    for (const auto &[name, count] : counters) {
        std::printf("%s=%zu\n", name, count);
        const bool wanted = is_test && std::string_view{name} == argv[2];
        as_expected = as_expected && (count != 0u) == wanted;
    }
    return as_expected && (!is_test || !info.succeeded()) ? 0 : 1;
}

// Enough of the shape of Luisa's API to compile an exported test. It prints what it is asked to build.
#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <utility>
struct Node;
struct Type {
    template<class> static const Type *of() { return nullptr; }
};
struct Node {
    int position = -1;
    int blocks = 0;
    static inline Node *current = nullptr;
    static Node *edge(const char *kind, Node *to) {
        std::printf("%d %s %d\n", current->position, kind, to->position);
        return new Node;
    }
    Node *create_kernel() { return this; }
    Node *create_constant(const Type *, const void *) { return new Node; }
    Node *create_value_argument(const Type *) { return new Node; }
    Node *create_basic_block() { return new Node{blocks++}; }
    Node *create_body_block() { return create_basic_block(); }
    void set_insertion_point(Node *block) { current = block; }
    Node *alloca_local(const Type *) { return new Node; }
    Node *store(Node *, Node *) { return edge("stores", current); }
    Node *br(Node *to) { return edge("->", to); }
    Node *indexed_branch(Node *) { return new Node; }
    void set_default_block(Node *to) { edge("default", to); }
    void add_case(uint64_t, Node *to) { edge("case", to); }
    Node *return_void() { return edge("returns", current); }
};
using Module = Node;
using XIRBuilder = Node;
enum class RestructureCFGMutationMode { TRANSACTIONAL, IN_PLACE_DISCARDABLE };
struct Options {
    RestructureCFGMutationMode mutation_mode;
    bool require_unique_merge_blocks, require_canonical_break_continue_targets;
};
struct Info {
    unsigned irreducible_region_count, unstructured_branch_count;
    unsigned invalid_construct_count, iteration_limit_count;
    bool succeeded() { return true; }
    bool changed() { return false; }
};
inline Info xir_verify_module(Module *, Options = {}) { return {}; }
inline Info restructure_cfg_pass_run_on_module(Module *, void *, Options) { return {}; }
namespace luisa {
template<class T> using unique_ptr = T *;
template<class T> T *make_unique() { return new T; }
namespace compute::xir {}
}
namespace boost::ut {
struct Test {
    template<class Body> void operator=(Body body) { body(); }
};
inline Test operator""_test(const char *, std::size_t) { return {}; }
inline bool fatal(bool holds) { return holds; }
inline void expect(bool) {}
}

// Enough of the shape of Luisa's API to compile an exported test. It prints what it is asked to
// build. What the passes do is told to it by the environment.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>
inline unsigned told(const char *name) { return std::getenv(name) ? std::atoi(std::getenv(name)) : 0; }
struct Type {
    template<class> static const Type *of() { return nullptr; }
};
struct StoreInst;
struct ResourceWriteInst;
struct Node {
    int position = -1;
    unsigned blocks = 0;
    Node *parent = nullptr;
    static inline Node *current = nullptr, *stored = nullptr;
    static Node *edge(const char *kind, Node *to) {
        std::printf("%d %s %d\n", current->position, kind, to->position);
        return new Node{-1, 0, current};
    }
    Node *create_kernel() { return this; }
    Node *create_constant(const Type *, const void *) { return new Node; }
    Node *create_value_argument(const Type *) { return new Node; }
    Node *create_basic_block() { return new Node{int(blocks++)}; }
    Node *create_body_block() { return create_basic_block(); }
    void set_insertion_point(Node *block) { current = block; }
    Node *alloca_local(const Type *) { return new Node; }
    Node *store(Node *, Node *) { return stored = edge("stores", current); }
    Node *br(Node *to) { return edge("->", to); }
    Node *indexed_branch(Node *) { return new Node; }
    void set_default_block(Node *to) { edge("default", to); }
    void add_case(uint64_t, Node *to) { edge("case", to); }
    Node *return_void() { return edge("returns", current); }

    std::vector<Node *> function_list() { return {this}; }
    Node *definition() { return this; }
    Node &basic_blocks() { return *this; }
    unsigned count_size() { return blocks; }
    template<class Visit> void traverse_instructions(Visit visit) { visit(stored); }
    template<class> bool isa() { return true; }
    bool is_linked() { return true; }
    Node *parent_block() { return parent; }
};
using Module = Node;
using XIRBuilder = Node;
using Instruction = Node;
using BasicBlock = Node;
enum class RestructureCFGMutationMode { TRANSACTIONAL, IN_PLACE_DISCARDABLE };
struct Options {
    RestructureCFGMutationMode mutation_mode;
    bool require_no_unstructured_control_flow, require_unique_merge_blocks;
    bool require_canonical_break_continue_targets;
};
struct Info {
    unsigned irreducible_region_count, unstructured_branch_count;
    unsigned invalid_construct_count, iteration_limit_count;
    bool succeeded() { return !unstructured_branch_count; }
    bool changed() { return false; }
};
inline Info xir_verify_module(Module *, Options options = {}) {
    return {0, options.require_no_unstructured_control_flow * told("RAW")};
}
inline Info restructure_cfg_pass_run_on_module(Module *m, void *, Options) {
    m->blocks = told("BLOCKS");
    if (told("MOVED")) Node::stored->parent = nullptr;
    return {0, told("COUNTED")};
}
inline Node *xir_to_ast_translate(Node &f, Options) { return told("NO_AST") ? nullptr : &f; }
namespace luisa {
using std::vector;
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
inline void expect(bool holds) {
    if (!holds) std::exit(1);
}
}

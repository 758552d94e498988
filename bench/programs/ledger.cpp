// Accounts with virtual calls, templates, destructors and exceptions.
struct Overdrawn { long by; };
void audit(const char *what, long amount);

struct Lock {
  explicit Lock(int &depth) : depth(depth) { audit("lock", ++depth); }
  ~Lock() { audit("unlock", depth--); }
  int &depth;
};

template <typename T> T clamp(T x, T low, T high) { return x < low ? low : high < x ? high : x; }
template <typename T> T saturated(T a, T b) { T sum = a + b; return sum < a ? ~T() : sum; }

template <typename T, int N> struct Ring {
  T items[N];
  unsigned next = 0;
  void push(const T &item) { items[next++ % N] = item; }
  template <typename F> void each(F visit) const { for (const T &item : items) visit(item); }
};

struct Entry { long amount; unsigned fee; bool settled; };

struct Account {
  virtual ~Account() {}
  virtual unsigned fee(long amount) const { return clamp<long>(amount / 100, 1, 50); }
  void post(long amount) {
    Lock lock(depth);
    if (balance + amount < -limit) throw Overdrawn{-limit - balance - amount};
    recent.push(Entry{amount, fee(amount), false});
    balance += amount;
  }
  unsigned fees() const {
    unsigned total = 0;
    recent.each([&](const Entry &e) { if (!e.settled) total = saturated(total, e.fee); });
    return total;
  }
  Ring<Entry, 8> recent;
  long balance = 0, limit = 500;
  int depth = 0;
};

unsigned transfer(Account &from, Account &to, const long *amounts, int count) {
  for (int i = 0; i < count; i++) {
    try {
      from.post(-amounts[i]);
      to.post(amounts[i]);
    } catch (const Overdrawn &e) {
      audit("refused", e.by);
      if (e.by > 1000) break;
    }
  }
  return from.fees() + to.fees();
}

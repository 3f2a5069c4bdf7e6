#include "r/api/pin.h"

namespace rmpipp {
namespace {

// A doubly linked list between two sentinels: CAR points back, CDR forward, TAG is the object.
SEXP pinned() {
  static SEXP head = nullptr;
  if (head == nullptr) {
    SEXP sentinels = PROTECT(Rf_allocList(2));
    R_PreserveObject(sentinels);
    UNPROTECT(1);
    head = sentinels;
  }
  return head;
}

}  // namespace

void Pin::hold(SEXP object) {
  PROTECT(object);
  SEXP head = pinned();
  cell_ = Rf_cons(head, R_NilValue);
  SET_TAG(cell_, object);
  SETCDR(cell_, CDR(head));
  SETCAR(CDR(head), cell_);
  SETCDR(head, cell_);
  UNPROTECT(1);
}

Pin::~Pin() {
  if (cell_ == nullptr) return;
  SET_TAG(cell_, R_NilValue);  // lowers the reference count, which collecting the cell would not
  SETCDR(CAR(cell_), CDR(cell_));
  SETCAR(CDR(cell_), CAR(cell_));
}

}  // namespace rmpipp

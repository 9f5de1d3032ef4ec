package work

// An Occasion is a reason to send a user an email. Occasions are numbered as in the API.
type Occasion uint8

// The occasions.
const (
	OnStart Occasion = iota + 1
	OnEnd
	OnFailure
	OnEviction
	OnIdle
	OnBudget
)

// Occasions are a set.
type Occasions uint8

// With returns the set with one more.
func (set Occasions) With(o Occasion) Occasions { return set | 1<<o }

// Has reports whether an occasion is in the set.
func (set Occasions) Has(o Occasion) bool { return set&(1<<o) != 0 }

// Notify says which emails a user wants, for all their jobs or for one.
type Notify struct {
	Occasions Occasions
	Address   string // empty for the user's default
}

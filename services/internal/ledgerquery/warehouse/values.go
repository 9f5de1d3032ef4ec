package warehouse

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
)

// array writes the value of a parameter that is an array of numbers.
func array[N ~int64 | ~uint32 | ~uint64](numbers []N) string {
	return "[" + strings.Join(codec.Each(numbers, func(n N) string { return fmt.Sprintf("%d", n) }), ",") + "]"
}

// hexed writes a text for the query to unhex, since ClickHouse reads escapes in a parameter.
func hexed(text string) string { return hex.EncodeToString([]byte(text)) }

// named returns the value of an enum that the ledger has stored by name, or 0 for none.
func named[E interface {
	~uint8
	fmt.Stringer
}](name string) E {
	for value := E(1); value.String() != ""; value++ {
		if value.String() == name {
			return value
		}
	}
	return 0
}

func monthNamed(name string) rating.Month {
	month, _ := rating.ParseMonth(name) // none if it is empty
	return month
}

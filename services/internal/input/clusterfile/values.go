package clusterfile

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

var currencyPattern = lazy.Regexp(`^[A-Z]{3}$`)

func gpusBetween(least, most int) func(string) (unit.GPUs, error) {
	return func(text string) (unit.GPUs, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("expected a whole number of GPUs from %d to %d", least, most)
		}
		return unit.GPUs(n) * unit.GPU, nil
	}
}

func parseTries(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > 10 {
		return 0, errors.New("expected a whole number from 1 to 10")
	}
	return n, nil
}

func parseCurrency(text string) (string, error) {
	if !currencyPattern().MatchString(text) {
		return "", errors.New("expected three capital letters, such as USD")
	}
	return text, nil
}

func parsePrice(text string) (money.Micros, error) {
	price, err := money.Parse(text)
	if err != nil || price > 1_000_000*money.Unit {
		return 0, errors.New("expected an amount from 0 to 1000000 with at most six decimals, such as 0.60")
	}
	return price, nil
}

func fraction(least, most float64) func(string) (float64, error) {
	return func(text string) (float64, error) {
		x, err := strconv.ParseFloat(text, 64)
		if err != nil || !(x >= least && x <= most) {
			return 0, fmt.Errorf("expected a number from %v to %v", least, most)
		}
		return x, nil
	}
}

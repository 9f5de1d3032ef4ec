package config

import (
	"errors"
	"fmt"
	"strconv"
)

// APIRules say how fast each user may call.
type APIRules struct {
	RequestsPerSecond, AdminRequestsPerSecond RequestRate
	// Burst is how many requests a user who has been quiet may make at once.
	Burst int
}

// A RequestRate is in requests a second.
type RequestRate int

// AnyRate is no limit.
const AnyRate RequestRate = 0

const maxRequests = 10_000_000

func (r RequestRate) String() string {
	if r == AnyRate {
		return "unlimited"
	}
	return strconv.Itoa(int(r))
}

// ParseRequestRate reads a limit on requests a second.
func ParseRequestRate(text string) (RequestRate, error) {
	if text == AnyRate.String() {
		return AnyRate, nil
	}
	n, err := ParseRequests(text)
	if err != nil {
		return 0, errors.New(err.Error() + ", or unlimited")
	}
	return RequestRate(n), nil
}

// ParseRequests reads a number of requests.
func ParseRequests(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > maxRequests {
		return 0, fmt.Errorf("expected a whole number of requests from 1 to %d", maxRequests)
	}
	return n, nil
}

package admission

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Rates is a token bucket for each user. The zero Rates is ready to use.
type Rates struct {
	mu      sync.Mutex
	buckets map[string]*rate.Limiter
	sweptAt time.Time
}

// Take counts a request, or else returns how long it is until there is room for one.
func (r *Rates) Take(user string, perSecond, burst int, now time.Time) (wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sweep(now)
	bucket := r.buckets[user]
	switch {
	case bucket == nil:
		bucket = rate.NewLimiter(rate.Limit(perSecond), burst)
		r.buckets[user] = bucket
	case bucket.Limit() != rate.Limit(perSecond) || bucket.Burst() != burst:
		bucket.SetLimitAt(now, rate.Limit(perSecond))
		bucket.SetBurstAt(now, burst)
	}
	if bucket.AllowN(now, 1) {
		return 0
	}
	return max(1, time.Duration((1-bucket.TokensAt(now))/float64(perSecond)*float64(time.Second)))
}

// sweep drops full buckets, which are as good as new ones.
func (r *Rates) sweep(now time.Time) {
	if r.buckets == nil {
		r.buckets = map[string]*rate.Limiter{}
	}
	if now.Sub(r.sweptAt) >= time.Minute {
		r.sweptAt = now
		maps.DeleteFunc(r.buckets, func(_ string, b *rate.Limiter) bool {
			return b.TokensAt(now) >= float64(b.Burst())
		})
	}
}

// Counts counts what each holder has, and all together. The zero Counts is ready to use.
type Counts struct {
	mu    sync.Mutex
	each  map[string]int
	total int
}

// Add counts one more, to be released whatever comes of it, and returns the counts with it.
func (h *Counts) Add(holder string) (own, total int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.each == nil {
		h.each = map[string]int{}
	}
	h.each[holder]++
	h.total++
	return h.each[holder], h.total
}

// Release undoes one Add.
func (h *Counts) Release(holder string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.total--
	h.each[holder]--
	if h.each[holder] == 0 {
		delete(h.each, holder)
	}
}

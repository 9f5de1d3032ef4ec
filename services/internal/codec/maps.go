package codec

// EachEntry converts every entry of a map. The result is never nil.
func EachEntry[K1, K2 comparable, V1, V2 any](from map[K1]V1, convert func(K1, V1) (K2, V2)) map[K2]V2 {
	to := make(map[K2]V2, len(from))
	for key, value := range from {
		newKey, newValue := convert(key, value)
		to[newKey] = newValue
	}
	return to
}

// CastKeys copies a map, with another integer type for its keys.
func CastKeys[To, From integer, V any](from map[From]V) map[To]V {
	return EachEntry(from, func(key From, value V) (To, V) { return To(key), value })
}

// Package config turns files, variables and flags into one Settings, and
// remembers where each value came from.
package config

package session

import (
	"crypto/sha256"
	"encoding/hex"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

const maxBrief = 4 << 20

func hashBrief(brief string) string {
	sum := sha256.Sum256([]byte(brief))
	return hex.EncodeToString(sum[:])
}

func briefChanged(record store.Session) bool {
	if record.State != store.Running || record.PromptFile == "" {
		return false
	}
	brief, err := text.ReadFile(record.PromptFile, maxBrief)
	return err != nil || hashBrief(string(brief)) != record.BriefSHA256
}

package session

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"strings"

	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

const maxBrief = 4 << 20

// ReadBrief reads the prompt file, if the brief is in one.
func (s *Setup) ReadBrief(project string) error {
	file := s.Settings.Session.PromptFile
	if file == "" {
		s.Brief = string(s.Settings.Session.Prompt)
		return nil
	}
	// A job could plant a link there, and so have a secret read to the agent.
	untrusted := s.Plan.Spec.Untrusted()
	if home, _ := overlay.Resolve(os.Getenv("HOME")); !overlay.Within(project, home) {
		untrusted = append(untrusted, project)
	}
	file, err := overlay.Resolve(file, untrusted...)
	if err == nil {
		s.Brief, err = readPromptFile(file)
	}
	if err != nil {
		return fmt.Errorf("--prompt-file: %w", err)
	}
	return nil
}

func readPromptFile(path string) (string, error) {
	// It is read at every start and by every status, which a pipe would not bear.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", text.Hint(fmt.Errorf("%s is not a regular file", text.Path(path)), "save the prompt in a file")
	}
	brief, err := text.ReadFile(path, maxBrief)
	if err == nil && isBlank(string(brief)) {
		err = fmt.Errorf("%s is empty", text.Path(path))
	}
	return string(brief), err
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }

func hashBrief(brief string) string {
	sum := sha256.Sum256([]byte(brief))
	return hex.EncodeToString(sum[:])
}

func briefChanged(record store.Session) bool {
	if record.State.Ended() || record.PromptFile == "" {
		return false
	}
	brief, err := readPromptFile(record.PromptFile)
	return err != nil || hashBrief(brief) != record.BriefSHA256
}

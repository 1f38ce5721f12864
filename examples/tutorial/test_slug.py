import unittest

from slug import slugify


class Slugs(unittest.TestCase):
    def test_a_word_stays(self):
        self.assertEqual(slugify("notes"), "notes")

    def test_words_are_joined(self):
        self.assertEqual(slugify("Release Notes"), "release-notes")

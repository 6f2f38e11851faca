import unittest

import weft


class Process(unittest.TestCase):
    def test_threads(self):
        self.addCleanup(weft.set_num_threads, weft.get_num_threads())
        weft.set_num_threads(3)
        self.assertEqual(weft.get_num_threads(), 3)
        with self.assertRaisesRegex(weft.Error, "1024"):
            weft.set_num_threads(0)

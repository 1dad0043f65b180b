"""The papers' own figures, × 100, on the full Stanford data set.

[MK] Melas-Kyriazi, Rush and Han, Training for Diversity in Image Paragraph Captioning, 2018.
[K] Kanani, Saha and Bhattacharyya, Improving Diversity and Reducing Redundancy in Paragraph
Captions, 2020.
"""

# [MK] Table 1: METEOR, CIDEr, BLEU-4
TABLE_1 = {
    "XE": (13.66, 12.89, 6.89),
    "XE + penalty": (15.17, 22.68, 8.70),
    "SCST": (13.63, 13.77, 5.88),
    "SCST + penalty": (17.86, 30.63, 10.58),
}
# [MK] Table 2, by α: METEOR, CIDEr, BLEU-4
TABLE_2 = {
    0.0: (13.8, 13.6, 5.9),
    1.0: (17.4, 28.9, 10.2),
    2.0: (17.7, 31.4, 10.8),
    4.0: (17.6, 30.1, 10.4),
    10.0: (17.5, 30.6, 9.9),
}
# [MK] Table 3: repeated trigrams, and distinct trigrams shared with the reference
TABLE_3 = {"XE": (25.9, 2.23), "XE + penalty": (0.67, 2.97), "SCST + penalty": (3.70, 3.49)}

DISCRIMINATOR_ACCURACY = 96.11
# [K] Table II's probes of the discriminator, with its LS for them
GOOD_SENTENCES = {
    "There's people walking on the platform": 1.00,
    "Four women are standing on a sidewalk": 1.00,
    "Six people are standing on a field": 1.00,
    "A cat is laying on the couch": 1.00,
    "There are decorative frosting on the cake": 1.00,
    "There are tall green trees on the ground": 1.00,
}
BAD_SENTENCES = {
    "The brown is brown": 0.18,
    "The is a mechanical on top of the book": 0.18,
    "This is a picture of a street in This picture": 0.18,
    "The shirt has a and mustache": 0.07,
    "The persons is standing on the surfboard of The kid in front of the boy has a yellow and "
    "white wave": 0.07,
    "A pile of fruits fruit is eating on a apples": 0.07,
}
# [K] Table IV: words per paragraph, unique words per paragraph, unique words in all
TABLE_IV = {"SCST": (91.01, 15.19, 541), "Selection": (123.63, 57.51, 2478)}
# [K] Table V: METEOR
TABLE_V = {"LS": 14.65, "DS": 14.51, "LS, DS": 17.81, "LS, DS, LP": 19.01}
# [K] Table VI: METEOR of SCST and of selection in five runs
TABLE_VI = ((13.74, 19.01), (13.69, 18.96), (13.76, 18.86), (13.78, 18.97), (13.78, 18.92))

"""The Flax port against transformers' Sam2VideoModel, with the real weights."""

import functools
import importlib.util
import unittest

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from absl.testing import absltest, parameterized

from protrack_jax.models.layers import IMAGENET_MEAN, IMAGENET_STD
from protrack_jax.models.sam2.image_encoder import LAYOUTS, Hiera
from protrack_jax.models.sam2.network import MAX_MEMORIES, Bank, Memory, Sam2
from protrack_jax.weights import sam2 as weights
from protrack_jax.weights.state_dict import to_params

SIZE = 256
CORNERS = np.float32([90, 100, 150, 170])
FRAMES = 18  # enough to overflow the 7 memories and the 16 pointers
BLANK = 4  # the frame without the object


def make_frames():
    rng = np.random.default_rng(0)
    background = cv2.resize(rng.integers(60, 140, (12, 12, 3), np.uint8), (SIZE, SIZE))
    frames = np.repeat(background[None], FRAMES, axis=0)
    for index, frame in enumerate(frames):
        if index != BLANK:
            cv2.ellipse(
                frame, (120 + 2 * index, 135), (30, 35), 5 * index, 0, 360, (230, 40, 30), -1
            )
            cv2.circle(frame, (120 + 2 * index, 125), 9, (250, 240, 20), -1)
    return frames


def run_oracle(frames):
    """The model, and for each frame what each of its stages gave."""
    import torch
    from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel

    repo, revision = weights.REPO.format("tiny"), weights.REVISIONS["tiny"]
    config = Sam2VideoConfig.from_pretrained(repo, revision=revision)
    config.image_size = config.prompt_encoder_config.image_size = SIZE
    config.vision_config.backbone_config.image_size = [SIZE, SIZE]
    config.vision_config.backbone_feature_sizes = [[SIZE // s] * 2 for s in (4, 8, 16)]
    config.memory_attention_rope_feat_sizes = [SIZE // 16] * 2
    model = Sam2VideoModel.from_pretrained(repo, revision=revision, config=config)
    model.eval().requires_grad_(False)

    records = []
    for name in (
        "vision_encoder.backbone",
        "vision_encoder",
        "mask_decoder.conv_s0",
        "mask_decoder.conv_s1",
        "mask_decoder",
        "memory_attention",
    ):
        model.get_submodule(name).register_forward_hook(
            lambda _, __, output, name=name: records[-1].update({name: output})
        )
    session = Sam2VideoInferenceSession(video_height=SIZE, video_width=SIZE, dtype=torch.float32)
    box = {
        "point_coords": torch.tensor(CORNERS).view(1, 1, 2, 2),
        "point_labels": torch.tensor([[[2, 3]]], dtype=torch.int32),
    }
    session.add_point_inputs(session.obj_id_to_idx(1), 0, box)
    session.obj_with_new_inputs = [1]
    for index, frame in enumerate(frames):
        records.append({})
        pixels = (frame / np.float32(255) - IMAGENET_MEAN) / IMAGENET_STD
        model(inference_session=session, frame=torch.from_numpy(pixels).permute(2, 0, 1))
        kind = "non_cond_frame_outputs" if index else "cond_frame_outputs"
        records[-1].update(session.output_dict_per_obj[0][kind][index])
    return model, records


def channels_last(tensor):
    return tensor[0].permute(1, 2, 0).numpy()


def oracle_memory(record):
    features = jnp.asarray(record["maskmem_features"][:, 0].float().numpy(), jnp.bfloat16)
    return Memory(features, record["object_pointer"].numpy().ravel())


@unittest.skipUnless(importlib.util.find_spec("transformers"), "needs the `oracle` extra")
class Sam2ParityTest(absltest.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.frames = make_frames()
        cls.model, cls.records = run_oracle(cls.frames)
        cls.params = {"params": jax.device_put(weights.load_sam2(None, "float32"))}
        cls.apply = staticmethod(jax.jit(Sam2().apply, static_argnames="method"))

    def stage(self, method, *inputs):
        return self.apply(self.params, *inputs, method=method)

    def features(self, index):
        return self.stage("encode_image", self.frames[index].astype(np.float32))

    def assert_close(self, actual, expected, tolerance=2e-4):
        actual, expected = np.asarray(actual, np.float32), np.asarray(expected, np.float32)
        np.testing.assert_allclose(actual, expected.reshape(actual.shape), tolerance, tolerance)

    def test_each_stage_of_hiera(self):
        pixels = (self.frames[0] / np.float32(255) - IMAGENET_MEAN) / IMAGENET_STD
        stages = self.stage(lambda model, x: model.vision_encoder.backbone(x), pixels)
        expected = self.records[0]["vision_encoder.backbone"].intermediate_hidden_states
        for actual, wanted in zip(stages, expected, strict=True):
            self.assert_close(actual, wanted, 1e-3)

    def test_feature_pyramid(self):
        features, record = self.features(0), self.records[0]
        self.assert_close(features.fine, channels_last(record["mask_decoder.conv_s0"]))
        self.assert_close(features.middle, channels_last(record["mask_decoder.conv_s1"]))
        coarse = record["vision_encoder"].fpn_hidden_states[-1]
        self.assert_close(features.coarse, coarse[:, 0])

    def test_prompt_encoder(self):
        import torch

        points, labels = np.float32([[10, 200], [99, 31], [0, 0]]), np.int32([1, 0, -1])
        mask = np.random.default_rng(0).normal(0, 5, (64, 64)).astype(np.float32)
        given = (torch.tensor(x)[None, None] for x in (points, labels, mask))
        sparse, dense = self.model.prompt_encoder(next(given), next(given), None, next(given))
        tokens, image = self.stage(
            lambda model, *x: model.prompt_encoder(*x), (points + 0.5) / SIZE, labels, mask
        )
        self.assert_close(tokens, sparse)
        self.assert_close(image, channels_last(dense))

    def test_box_prompted_mask(self):
        masks = self.stage("segment_box", self.features(0), CORNERS)
        logits, quality, token, presence = self.records[0]["mask_decoder"]
        self.assert_close(masks.logits[0], logits, 1e-3)
        self.assert_close(masks.quality[0], quality)
        self.assert_close(masks.tokens[0], token)
        self.assert_close(masks.presence, presence)

    def test_memory_attention_from_the_oracles_memories(self):
        attend = lambda model, *x: model.memory_attention(*x)  # noqa: E731
        bank = Bank.start(oracle_memory(self.records[0]), MAX_MEMORIES)
        for index, record in list(enumerate(self.records))[1:]:
            attended = self.stage(attend, self.features(index).coarse, self.stage("index", bank))
            self.assert_close(attended, record["memory_attention"])
            bank = bank.add(oracle_memory(record))

    def test_tracking_freely_with_its_own_memories(self):
        upsample = functools.partial(jax.image.resize, shape=(SIZE, SIZE), method="linear")
        self.assertLess(self.records[BLANK]["object_score_logits"].item(), 0)
        bank = None
        for index, record in enumerate(self.records):
            features = self.features(index)
            if index == 0:
                masks, best = self.stage("segment_box", features, CORNERS), 0
                mask = (upsample(masks.logits[0]) > 0).astype(np.float32)
            else:
                masks = self.stage("segment_remembered", features, self.stage("index", bank))
                logits, quality, _, presence = record["mask_decoder"]
                # Memories are stored in bfloat16, where float32 noise can flip the last bit.
                self.assert_close(masks.logits[1:], logits, 2e-2)
                self.assert_close(masks.quality[1:], quality, 2e-3)
                self.assert_close(masks.presence, presence, 5e-3)
                best = 1 + masks.quality[1:].argmax()
                mask = jax.nn.sigmoid(upsample(masks.logits[best]))
            memory = self.stage(
                "encode_memory", features.coarse, mask, masks.tokens[best], masks.presence
            )
            self.assert_close(memory.features, oracle_memory(record).features, 1e-2)
            self.assert_close(memory.pointer, oracle_memory(record).pointer, 1e-2)
            bank = bank.add(memory) if index else Bank.start(memory, MAX_MEMORIES)


@unittest.skipUnless(importlib.util.find_spec("transformers"), "needs the `oracle` extra")
class LargerEncoderTest(parameterized.TestCase):
    @parameterized.parameters("small", "base-plus", "large")
    def test_the_layout_is_transformers(self, size):
        """From the published configuration, with seeded weights: the real ones are 1.4 GB."""
        import torch
        from transformers import Sam2HieraDetModel, Sam2VideoConfig

        config = Sam2VideoConfig.from_pretrained(
            weights.REPO.format(size), revision=weights.REVISIONS[size]
        )
        torch.manual_seed(0)
        oracle = (
            Sam2HieraDetModel(config.vision_config.backbone_config).eval().requires_grad_(False)
        )
        for name, parameter in oracle.named_parameters():
            if "pos_embed" in name or "qkv" in name:  # else windows and heads would hardly matter
                parameter.normal_(0, 0.06)
        pixels = np.random.default_rng(0).normal(size=(160, 160, 3)).astype(np.float32)
        expected = oracle(torch.from_numpy(pixels).permute(2, 0, 1)[None]).last_hidden_state
        params = to_params({k: v.numpy() for k, v in oracle.state_dict().items()}, "float32")
        found = jax.jit(Hiera(LAYOUTS[size]).apply)({"params": params}, pixels)[-1]
        np.testing.assert_allclose(found, expected[0], atol=2e-3)


if __name__ == "__main__":
    absltest.main()
